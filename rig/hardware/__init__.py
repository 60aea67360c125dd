"""A box's loop meets the world through a `Panel`, a `Player` and a `Clock`.

Each has a real form, and a simulated form whose faults can be switched on. One set of tests runs on
both. No physical Raspberry Pi or HiFiBerry has been tried.

- **Pins and I2C.** `sudo -E .ci/kernel` builds Debian's Linux 6.1 with `gpio-sim` and `i2c-stub`,
  into `~/.cache/oscine-kernel` or `$OSCINE_KERNEL_DIR`. `pytest -m kernel` boots it in QEMU, and
  runs whole trials, a kill and `make-safe` on the shipped drivers. RPi.GPIO loads only on a Pi, so
  its driver has met only a stand-in.
- **Sound** is played through PortAudio to JACK's dummy card, and captured from it.
- **The service** runs under systemd in the same virtual machine, which has no udev. It plays
  through ALSA on one of two emulated USB cards. The test unplugs and swaps them, and changes the
  mixer during sounds. With the hopper up, it kills the box, freezes it, and kills its keeper.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
