"""Boot a real kernel with simulated GPIO and I2C chips, and run in_guest.py on it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "oscine-kernel"
KERNEL = Path(os.environ.get("OSCINE_KERNEL_DIR", CACHE)).absolute()

# The header's chip is the second one, as it can be on a Pi, so that it must be found by label.
INIT = """\
#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t configfs configfs /sys/kernel/config
mount -t tmpfs tmpfs /run
export TZ=UTC
date -u -s '{today} 12:00' >/dev/null
insmod {module} chip_addr=0x55,0x45
cd /sys/kernel/config/gpio-sim
mkdir panel panel/first panel/second
echo raspberrypi-exp-gpio > panel/first/label
echo pinctrl-bcm2835 > panel/second/label
echo 28 > panel/second/num_lines
echo 1 > panel/live
cd {root}
{python} -m pytest -q --color=no -p no:cacheprovider --noconftest {tests} && echo GUEST PASSED
"""


@pytest.mark.kernel
def test_the_shipped_drivers_work_on_a_real_kernel(tmp_path):
    assert (KERNEL / "bzImage").exists() and shutil.which("qemu-system-x86_64"), "run .ci/kernel"
    paths = {
        "module": KERNEL / "i2c-stub.ko",
        "root": HERE.parents[2],
        "python": sys.executable,
        "tests": HERE / "in_guest.py",
    }
    init = tmp_path / "init"
    quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
    init.write_text(INIT.format(today=date.today(), **quoted))
    init.chmod(0o755)
    boot = (
        "console=ttyS0 quiet panic=-1 root=root rootfstype=9p ro "
        f"rootflags=trans=virtio,cache=loose,msize=262144 init={init}"
    )
    emulator = (
        "qemu-system-x86_64 -cpu max -m 768 -nographic -no-reboot -nic none -virtfs "
        "local,path=/,mount_tag=root,security_model=none,readonly=on,multidevs=remap"
    )
    guest = subprocess.run(
        [*emulator.split(), "-kernel", KERNEL / "bzImage", "-append", boot],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=540,
    )
    print(guest.stdout, guest.stderr)
    assert "GUEST PASSED" in guest.stdout and not re.search(r"\d+ skipped", guest.stdout)
