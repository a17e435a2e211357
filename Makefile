PYTHON ?= python3
BIN := .venv/bin
PARTS := core plugins/stimuli plugins/observers plugins/fitters plugins/probes
PROJECTS := $(addsuffix /pyproject.toml,$(PARTS))
LIGHT_TESTS := $(patsubst %,tests/test_%.py,agreement cli code curves datasets groups human layouts means power report \
	responses results rules runner safeguards staleness stimuli)
# Two processes share the cores, and huge pages make large models quicker to allocate.
SHARING := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE GLIBC_TUNABLES=glibc.malloc.hugetlb=1

.PHONY: demo quick test lowest lint docs benchmark calibrate dist

demo: .venv/product
	$(BIN)/jastrow run skye

quick: .venv/tools
	$(SHARING) $(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test: .venv/tools
	$(SHARING) $(BIN)/python -m pytest -n 2 --dist loadfile

lowest: .venv/tools
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	echo "-e ./core" > .venv/lowest/core.txt
	$(BIN)/uv pip compile --quiet --resolution lowest-direct $(PROJECTS) --no-emit-package jastrow \
		--override .venv/lowest/core.txt --output-file .venv/lowest/floors.txt >/dev/null
	$(BIN)/uv pip install --quiet --python .venv/lowest --constraint .venv/lowest/floors.txt $(addprefix -e ./,$(PARTS)) \
		pytest pytest-xdist hypothesis statsmodels scikit-learn psignifit==4.3
	$(SHARING) .venv/lowest/bin/python -m pytest -n 2 --dist worksteal -m "not slow and not torch" $(LIGHT_TESTS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/tools
	$(BIN)/mkdocs build --strict

benchmark: .venv/tools
	$(BIN)/python benchmarks/run.py

calibrate: .venv/tools
	OMP_NUM_THREADS=1 $(BIN)/python benchmarks/calibrate.py

dist: .venv/tools
	for part in $(PARTS); do $(BIN)/python -m build --outdir dist $$part || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: requirements.txt $(PROJECTS) | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/tools: requirements-dev.txt requirements.txt $(PROJECTS) | $(BIN)/python
	$(BIN)/python -m pip install -r requirements-dev.txt
	touch $@ .venv/product
