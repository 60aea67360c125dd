"""Two-choice training in blocks of trials that take turns, each with its own stimuli."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from oscine.errors import OscineError
from oscine.files.paths import folded
from oscine.settings import Settings
from protocols.stages.base import Context
from protocols.stages.two_choice import Order, TwoChoice, TwoChoiceSettings
from protocols.stimulus import Stimulus


class Block(Settings):
    name: str
    """The block plays the stimuli that have this name in their `block` column."""
    trials: int = Field(100, ge=1)
    """The block lasts for this many normal trials."""
    order: Order | None = None
    """Its stimuli are drawn in this order. By default, it is that of the stage."""


class BlocksSettings(TwoChoiceSettings):
    blocks: tuple[Block, ...] = Field(min_length=1)
    """List them as in `[{ name = "easy", trials = 100 }, { name = "hard", trials = 20 }]`."""


@dataclass
class BlocksMemory:
    turn: int = 0
    trials: int = 0


class Blocks(TwoChoice):
    """This is two-choice training in blocks that take turns, each with its own stimuli."""

    settings: BlocksSettings
    memory: BlocksMemory

    def __init__(self, settings: BlocksSettings, context: Context) -> None:
        super().__init__(settings, context)
        names = np.array([folded(stimulus.columns.get("block", "")) for stimulus in self.stimuli])
        self._members = {block.name: names == folded(block.name) for block in settings.blocks}
        for name in (name for name, members in self._members.items() if not members.any()):
            raise OscineError(f"no stimulus has '{name}' in a column called block. Add some.")
        for block in settings.blocks:
            order = block.order or settings.order
            if order != "random" and (self._weights[self._members[block.name]] % 1).any():
                raise OscineError(f'order = "{order}" needs whole weights in block {block.name}.')
        self.in_use = self._members[self.block.name]

    @property
    def block(self) -> Block:
        return self.settings.blocks[self.memory.turn % len(self.settings.blocks)]

    @property
    def order(self) -> Order:
        return self.block.order or self.settings.order

    def draw(self) -> Stimulus:
        if self.memory.trials >= self.block.trials:
            self.memory.turn, self.memory.trials = self.memory.turn + 1, 0
            self.in_use = self._members[self.block.name]
        self.memory.trials += 1
        return super().draw()

    def progress(self) -> str:
        return f"block {self.block.name}, {super().progress()}"
