"""pyproject.toml against what the code imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
# Each is used only where it is found: two come with a GPU's software, and one with Python 3.14.
IF_PRESENT = {"triton", "fla", "compression"}
# The files that may import what an extra brings. Each tells a user who lacks it what to install.
NEEDS_AN_EXTRA = {
    "deepspeed": {"iris_ray/train/strategy.py"},
    "playwright": {"iris_ray/client/chromium.py", "iris_ray/datasets/tasks/saved_pages.py"},
}


def requirements(*lists):
    return {canonicalize_name((each := Requirement(line)).name): each for lines in lists for line in lines}


def undeclared(folders, declared):
    """Each third-party module that no declared distribution provides, with the files that import it."""
    providers, found = packages_distributions(), {}
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            for module in {name.partition(".")[0] for name in names}:
                is_exempt = module in {"iris_ray", "tests", *IF_PRESENT} or module in sys.stdlib_module_names
                if not is_exempt and not declared.keys() & map(canonicalize_name, providers.get(module, [module])):
                    found.setdefault(module, set()).add(file.relative_to(ROOT).as_posix())
    return found


def test_the_package_imports_only_what_it_declares():
    assert undeclared(["iris_ray", "jobs"], requirements(PROJECT["dependencies"])) == NEEDS_AN_EXTRA


def test_the_tests_and_scripts_import_only_what_the_extras_add():
    found = undeclared(["tests", "scripts", "examples"], requirements(PROJECT["dependencies"], *EXTRAS.values()))
    assert found == {"browser_use": {"examples/browser_use_agent.py"}}  # It has an environment of its own.


def test_the_client_is_the_same_package_with_some_of_its_dependencies():
    client = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    assert all(client[key] == PROJECT[key] for key in ("name", "license", "requires-python"))
    assert (client["version"], client["scripts"].keys()) == (f"{PROJECT['version']}+client", PROJECT["scripts"].keys())
    assert set(client["dependencies"]) < set(PROJECT["dependencies"])
    assert client["optional-dependencies"].items() <= EXTRAS.items()


def test_scikit_learn_is_for_the_tests_alone():
    assert "scikit-learn" in requirements(EXTRAS["dev"]).keys() - requirements(PROJECT["dependencies"]).keys()


@pytest.mark.parametrize("name", ["deepspeed", "peft", "ray", "torch", "transformers"])
def test_a_library_whose_private_parts_we_use_is_capped_at_the_tested_version(name):
    (pin,) = re.findall(rf"^{name}==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    allowed, tested = requirements(PROJECT["dependencies"], EXTRAS["train"])[name].specifier, Version(pin)
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed
