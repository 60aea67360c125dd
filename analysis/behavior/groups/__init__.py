"""Learning by cohort, or by any field of the subject. Each bird counts once.

A bird's cohort and subject come from its experiment file as it stands, so you can add a field after
the study. An export keeps them as they were when it was made. Birds that lack the field, and
simulated birds among real ones, form groups of their own and are in no comparison.

**Trials to criterion** are the scored trials of a stage until each side was 80% correct over the
last 100. The rule is the same for all birds, whatever their own files say. A bird that stopped
short is named, and counts as needing more trials than it did. A bird that has not begun the stage
is in no figure for it.

- The median is Kaplan and Meier's. It is unknown if too many birds stopped short.
- Its interval is the sign test's, which holds whatever the stopped birds would have needed. It
  takes at least six birds.
- `p_log_rank` tests whether all groups learn equally fast, with birds shuffled among the groups. It
  assumes that training was stopped by the same rule in each. Two groups of three can never reach
  0.05.

**A group's learning curve** is the mean of its birds in each whole block of the stage, with a t
interval if there are three birds or more. Quick birds leave a stage first, which pulls the mean
down. The line is therefore dotted from the first block that lacks a bird, and `birds_gone` counts
them.
"""
