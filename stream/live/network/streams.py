"""Which stream a message belongs to, and what its channels are called if it does not say."""

import re
from collections.abc import Sequence

from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.tables import read_table
from stream.names import name_list

# One odd header must not end a run, so a stream is believed once it has sent so many blocks.
BLOCKS_TO_BELIEVE = 3
# If the stream that was asked for has not come while another sent so many blocks, it will not.
BLOCKS_TO_GIVE_UP = 50
_MOST_STREAMS = 64

UNNAMED = "The sender gives no channel names, as ZMQ Interface 0.3.0 to 0.3.2 do not"
_NAMING_REMEDY = "Update the plugin, or list the names in the sender's order with `channel_names`."


class StreamChoice:
    """Keeps to one stream: the one that is `asked` for, or else the only one."""

    def __init__(self, asked: str | None = None) -> None:
        self.name = self._asked = asked
        self._came = False
        self._blocks: dict[str, tuple[object, int]] = {}  # The last one's start, and their number.

    def takes(self, stream: str, first_sample: object = None) -> bool:
        """Whether to read a message. Give `first_sample` for one that holds a channel."""
        if stream == self.name:
            self._came = True
            return True
        last, blocks = self._blocks.get(stream, (None, 0))
        if first_sample not in (None, last) and (blocks or len(self._blocks) < _MOST_STREAMS):
            self._blocks[stream] = first_sample, blocks + 1
            if blocks + 1 >= BLOCKS_TO_BELIEVE:
                return self._believe(stream, blocks + 1)
        return self.name is None

    def _believe(self, stream: str, blocks: int) -> bool:
        if self.name is None:
            self.name = stream
        elif self._asked is None:
            raise OscineError(
                f"The sender has more than one stream: {name_list([self.name, stream])}. "
                "Choose the one with the electrodes with `stream`."
            )
        elif blocks >= BLOCKS_TO_GIVE_UP and not self._came:
            raise OscineError(
                f"The sender has no stream {self._asked!r}, but {name_list(list(self._blocks))}. "
                "Give one of those as `stream`, or choose another in the ZMQ Interface."
            )
        return stream == self.name


class ChannelNames:
    """Names for the channels of a sender that gives only their positions.

    Without a list they are CH1, CH2 and so on. That is refused if the `wanted` channels, in the
    order of their recording, show that the names do not follow the positions.
    """

    def __init__(self, listed: Sequence[str] = (), wanted: Sequence[str] = ()) -> None:
        self._listed, self._wanted = listed, wanted
        numbers = [int(name[2:]) for name in wanted if re.fullmatch(r"CH[1-9]\d{0,5}", name)]
        self._in_order = len(numbers) == len(wanted) and numbers == sorted(numbers)
        self._guessed = 0

    def at(self, position: int) -> str:
        if self._listed:
            return self._listed[position] if position < len(self._listed) else f"#{position + 1}"
        self._guessed += 1
        if not self._in_order and self._guessed > 1:  # One odd header must not end a run.
            raise OscineError(
                f"{UNNAMED}, and the model's channels ({name_list(self._wanted)}) are not CH1, CH2 "
                f"and so on in order, so they cannot be told by position. {_NAMING_REMEDY}"
            )
        return f"CH{position + 1}"

    def notes(self) -> list[str]:
        note = f"{UNNAMED}. They are named by position, which a Channel Map changes."
        return [f"{note} {_NAMING_REMEDY}"] if self._guessed > 1 else []


def read_channel_names(path: PathLike | None) -> list[str]:
    """The column `channel` of a table: a name for each of the stream's channels, sent or not."""
    names = list(read_table(path, required=["channel"]).text("channel")) if path else []
    if twice := [name for place, name in enumerate(names) if name in names[:place]]:
        raise OscineError(f"{path} lists {name_list(twice)} twice. Give each channel one row.")
    return names
