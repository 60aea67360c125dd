"""Stand-ins for the chips and libraries beneath the drivers, written from their documentation."""

import errno
import os
import struct
from types import SimpleNamespace


class FakePins:
    """A GPIO chip whose edges arrive on a pipe, laid out as in linux/gpio.h."""

    def __init__(self, clock, levels):
        self.clock, self.levels = clock, levels

    def __call__(self, wiring, outputs):
        self.reader, self.writer = os.pipe2(os.O_NONBLOCK)
        self.levels.update(outputs)
        return self

    def drive(self, pin, high, lose_edge=False):
        self.levels[pin] = high
        if not lose_edge:
            time_ns = round(self.clock.now() * 1e9)
            os.write(self.writer, struct.pack("=Q10I", time_ns, 1 if high else 2, pin, *[0] * 8))

    def fileno(self):
        return self.reader

    def read(self, pin):
        return self.levels[pin]

    def write(self, pin, high):
        self.levels[pin] = high

    def close(self):
        os.close(self.reader)
        os.close(self.writer)


class FakeRpiGpio:
    """The part of RPi.GPIO that the driver uses."""

    BCM, IN, OUT, BOTH, PUD_OFF, PUD_DOWN, PUD_UP = 11, 1, 0, 33, 20, 21, 22

    def __init__(self, levels):
        self.levels, self.callbacks, self.directions, self.mode = levels, {}, {}, None
        self.package = SimpleNamespace(GPIO=self)

    def drive(self, pin, high):
        self.levels[pin] = high
        if pin in self.callbacks:
            self.callbacks[pin](pin)

    def setwarnings(self, on):
        pass

    def setmode(self, mode):
        self.mode = mode

    def setup(self, pin, direction, pull_up_down=PUD_OFF, initial=None):
        assert self.mode == self.BCM
        self.directions[pin] = direction
        if initial is not None:
            self.output(pin, initial)

    def input(self, pin):
        return int(self.levels[pin])

    def output(self, pin, high):
        assert self.directions[pin] == self.OUT
        self.levels[pin] = bool(high)

    def add_event_detect(self, pin, edge, callback):
        assert (self.directions[pin], edge) == (self.IN, self.BOTH)
        self.callbacks[pin] = callback

    def remove_event_detect(self, pin):
        self.callbacks.pop(pin, None)


class FakeI2c:
    """A bus of PCA9685 chips, which stands in for smbus2.SMBus."""

    def __init__(self):
        self.chips = {}
        self.unplugged = False
        self.open_handles = 0
        for address in (0x45, 0x55):
            self.power_on(address)

    def power_on(self, address):
        registers = bytearray(256)
        registers[0x00], registers[0x01], registers[0xFE] = 0x11, 0x04, 0x1E
        registers[0x09:0x46:4] = [0x10] * 16
        self.chips[address] = registers

    def __call__(self, bus):
        self.open_handles += 1
        return self

    def close(self):
        self.open_handles -= 1

    def read_byte_data(self, address, register):
        return self._chip(address)[register]

    def write_byte_data(self, address, register, value):
        chip = self._chip(address)
        if register != 0xFE or chip[0] & 0x10:
            chip[register] = value & 0x7F if register == 0 else value

    def write_i2c_block_data(self, address, register, values):
        step = 1 if self._chip(address)[0] & 0x20 else 0
        for index, value in enumerate(values):
            self.write_byte_data(address, register + step * index, value)

    def _chip(self, address):
        if self.unplugged or address not in self.chips:
            raise OSError(errno.EREMOTEIO, "Remote I/O error")
        return self.chips[address]


def duty(bus, address, channel):
    """The share of time that a PCA9685's channel is high, worked out from its registers."""
    on_low, on_high, off_low, off_high = (
        bus.read_byte_data(address, 6 + 4 * channel + offset) for offset in range(4)
    )
    if bus.read_byte_data(address, 0) & 0x10 or off_high & 0x10:
        return 0.0
    if on_high & 0x10:
        return 1.0
    return ((off_low + 256 * off_high) - (on_low + 256 * on_high)) % 4096 / 4096


def frequency_hz(bus, address):
    return 25e6 / 4096 / (bus.read_byte_data(address, 0xFE) + 1)
