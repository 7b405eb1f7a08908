PYTHON ?= python3
BIN := .venv/bin
# Two lanes of tests with one core each. Waiting threads must not spin.
PYTEST := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE PYTHONPATH="$(CURDIR)/tests/startup" $(BIN)/pytest --numprocesses 2
# Without bytecode, each process would compile torch and transformers again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick drill lint install

# Without a browser, the demo leaves out its web page.
demo: install
	-$(MAKE) --silent .venv/browser
	$(BIN)/iris-ray demo

# The cluster tests run one after another, beside the rest.
test: install .venv/seaweedfs .venv/iproute2 .venv/browser .venv/triton .venv/agent/installed
	$(PYTEST) --dist loadgroup

test-quick: install
	$(PYTEST) --dist worksteal -m "not (cluster or browser or weights or install or slow)"

# A head and two workers on hosts of their own, under faults. It needs Linux.
drill: install .venv/seaweedfs .venv/iproute2
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.hosts.drill

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# pip would compile every file, for minutes. An import compiles the fifth that is used.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	$(BIN)/python -c "import iris_ray.bench.encoders, iris_ray.models.decoder, iris_ray.serve.app, peft, ray.data"
	touch $@

# The S3 server of the object store's tests. They skip themselves if there is none, here or on the PATH.
.venv/seaweedfs: | .venv/installed
	if command -v micromamba; then micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge seaweedfs; fi

# For the drill's network. Its test skips itself without `ip`.
.venv/iproute2: | .venv/installed
	-command -v ip || { [ -w /var/lib/dpkg ] && apt-get update -qq && apt-get install -qq --yes iproute2; }
	touch $@

# To compile the GPU's kernels. It lies apart, so that no other library finds it on a machine without one.
.venv/triton: | .venv/installed
	if [ "$$(uname)" = Linux ]; then $(BIN)/pip install --quiet --no-compile --constraint constraints.txt --target $@ triton; fi

# For the example of an agent, whose library pins other versions than ours.
.venv/agent/installed: client/pyproject.toml | .venv/installed
	$(PYTHON) -m venv --without-pip .venv/agent
	$(BIN)/pip --python .venv/agent/bin/python install --quiet --no-compile "./client[browser]" browser-use==0.13.14
	touch $@

# Chromium from the PATH, from Debian if this is root, or else Playwright's own. Of MiniWoB++ only the pages are used.
.venv/browser: | .venv/installed
	command -v chromium || { [ -w /var/lib/dpkg ] && grep -qx ID=debian /etc/os-release \
		&& apt-get update -qq && apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core; } \
		|| $(BIN)/playwright install chromium
	$(BIN)/pip install --quiet --constraint constraints.txt --no-deps miniwob
	touch $@
