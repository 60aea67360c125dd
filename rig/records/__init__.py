"""A bird's records are one SQLite file, which is only ever added to.

Each trial is committed in one transaction with the whole state of the study, in WAL mode with
`synchronous=FULL`. A simulation commits many rows at a time. `user_version` is 1, and any other is
refused.

- `trials` and `events` hold the rows. `time` is in seconds since 1970, and `extra` is JSON of a
  trial's further columns.
- `documents` holds the settings, and the designs with their stimuli, as JSON by hash.
- `checksums` holds the SHA-256 of each document's text. A document without one is held to the hash
  that names it.
- `state` holds the present `study`, the bird's `care`, the `box`'s status and the folder's `kind`.
- `blocks` holds a packed copy of the checked trials of long records, which is read much sooner.

Every trial, event and stored setting has a hash, but `state` and the events that a hub adds to its
copy have none. `check`, `backup` and the hub's `restore` look at every row. The readers and the CSV
export check what they read. While the packed copy is whole, `read_trials` gives the true values
even if a row has been spoilt.

`check`, `export`, `backup` and sometimes `read_trials` work on a temporary copy, which needs about
0.5 kB for each trial. Set `TMPDIR` to put it on another disk.

Readers change nothing in the folder and take no lock, so they also work after a crash and in a
read-only folder. A mount that remembers file sizes, as sshfs does, can show the last trials some
seconds late. A command that writes is refused through a mount while the box runs. The writer keeps
a small file, `records.sqlite-writer`, for that purpose. If a crash leaves it there, a writer on
another computer waits 4 s and then goes on.

To keep a copy up to date, `Records(folder).rows_after(table, seq)` gives the rows after `seq`,
which counts from 1 without gaps. A restored backup uses `seq` and trial numbers again, so each row
also has an `id`, which is a hash of its content. If the row at your last `seq` no longer has the
`id` that you hold, read from further back and keep the ids that are new.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
