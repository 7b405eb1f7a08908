"""The Triton kernels compile for Ampere and Hopper, with the arguments that a real request gives them."""

import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
TRITON = Path(sys.prefix) / "triton"
LAUNCHED = {
    name
    for file in (ROOT / "iris_ray/models/decoder/cuda").glob("*.py")
    for name in re.findall(r"^ +(_\w+)\[.*\]\(", file.read_text(), re.MULTILINE)
}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (TRITON.exists() or find_spec("triton")), reason="needs `make .venv/triton`"),
]


# The shared memory is the most that a block may have: on the smaller Ampere cards, such as the A10, and on an H100.
@pytest.mark.parametrize(
    ("capability", "shared_bytes", "unused"), [(80, 101_376, "_gated_product"), (90, 232_448, "_swiglu")]
)
def test_every_kernel_compiles_and_fits(capability, shared_bytes, unused, tmp_path):
    variables = os.environ | {"PYTHONPATH": str(TRITON), "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.models.decoder.compile_kernels", str(capability)]
    compiled = json.loads(subprocess.check_output(command, cwd=ROOT, env=variables).splitlines()[-1])
    assert compiled.keys() == LAUNCHED - {unused}
    assert max(compiled.values()) <= shared_bytes
