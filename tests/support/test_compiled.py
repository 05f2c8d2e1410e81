import os
import subprocess
import sys

import numpy as np
import pytest

from planetrack.support import machine_code
from planetrack.support.compiled import compiled

CALLER = """
import sys, numpy as np
from planetrack.support.compiled import compiled
from callee import scaled

@compiled
def doubled(values):
    out = np.empty(len(values))
    for i in range(len(values)):
        out[i] = scaled(values[i])
    return out, len(values)
"""
CALLEE = "from planetrack.support.compiled import compiled\n@compiled\ndef scaled(x):\n    return {} * x\n"


@compiled
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


@compiled
def room(count):
    return np.zeros(count)


def test_each_type_and_layout_gets_its_own_code():
    values = np.arange(6.0)
    assert [total(each) for each in (values, values[::2], values.astype(np.uint8), (1.5, 2.0))] == [15, 6, 15, 3.5]


def test_an_error_in_compiled_code_is_an_exception():
    assert room(3).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="negative"):
        room(-1)


def test_a_second_process_compiles_nothing_until_the_source_changes(tmp_path):
    def run():
        script = "from caller import *; print(*doubled(np.ones(2)), 'numba' in sys.modules)"
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True).strip()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run() == "[2. 2.] 2 True"
    assert run() == f"[2. 2.] 2 {not machine_code.is_supported()}"
    if machine_code.is_supported():  # Numba's own cache does not notice a change in another file.
        (tmp_path / "callee.py").write_text(CALLEE.format(30))
        assert run() == "[30. 30.] 2 True"
        assert len(list((tmp_path / "__pycache__").iterdir())) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX timer")
@pytest.mark.parametrize("own_cache", [True, False])
def test_ctrl_c_inside_compiled_code_is_a_keyboard_interrupt(tmp_path, own_cache):
    (tmp_path / "loop.py").write_text(f"""
import signal, numpy as np
from planetrack.support import compiled, machine_code
machine_code.NEWEST_NUMBA = machine_code.NEWEST_NUMBA if {own_cache} else (0, 0)

@compiled.compiled
def sines(count):
    out = np.empty(count)
    for i in range(count):
        out[i] = np.sin(i)
    return out, out

sines(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(50):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001)
        while True:
            sines(20000)
    except KeyboardInterrupt:
        pass
""")
    done = subprocess.run([sys.executable, tmp_path / "loop.py"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
