"""The keeper is a small process that watches a box, and gives light and food when the box cannot.

It takes over in these cases.

- The box ends, unless it had run well for 10 minutes and can simply be started again.
- The box hangs, or has not finished starting, for 2 minutes.
- The house light is wrong for 2 minutes plus the longest timeout, or for 10 s after a start.
- The top-up is due, and the bird gets no food for 2 minutes, even if the cause is a jam.
- The solenoid stays up about 3 s past its limit.

It first ends the box, so that only one program drives the panel. It then keeps the light to the
schedule, and gives free food by day even if the hopper's sensor disagrees. It starts a new box
after 15 s, and then at intervals of up to 10 minutes, except while a top-up is owed. The new box
records the cause and the food that was given.

The keeper needs neither `experiment.toml` nor the records. The box leaves it `keeper.json`, with
the wiring, the name of the alerts file, the daily food, and each dawn and dusk for over a year. The
keeper counts the day's food in `keeper-notes.json`. Do not edit either file.

It shares no code with the box but the panel's drivers and the sending of a message, so that
whatever stops the box does not stop the keeper. If the keeper is killed outside the service, a
running box goes on alone and raises the alert `no_keeper`.

Stopping a box on purpose stops its keeper too. The command then reminds you of the bird. If it has
no terminal, as under the service, that reminder goes to the alert addresses.
"""
