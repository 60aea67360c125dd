"""The hub's first page has a card for each box, with the worst first.

First come boxes that are stopped, or have been silent for 9 s. Then come faults and urgent alerts,
food alerts and boxes never heard from, other alerts, and the rest. Within each group, a bird that
is further from its day's food comes first. "Correct" and "Bias" cover the stage's last 100 scored
trials.

A bird's page shows learning by hour for up to 5 days, and then by day. It shows the activity of the
last 7 days with trials, on the box's clock, and the measures of the bird's design over the stage's
last 14 days. Its lists of trials and events are on the browser's clock. Probe results come from all
trials of the days with probes, so the page slows in proportion to those.

On the round, **Food** and **Water** are filled in when nobody has checked them on today's date, or
within `check_every_h`. **Weigh** is filled in if the bird has never been weighed, or
`weigh_every_days` runs out today. An entry can be backdated by up to a year.

The pages are tested in headless Chromium and Firefox. Safari and real phones have not been tried.
"""
