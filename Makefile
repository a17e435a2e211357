PYTHON ?= python3
BIN := .venv/bin
PARTS := core plugins/stimuli plugins/observers plugins/fitters plugins/probes
PROJECTS := $(addsuffix /pyproject.toml,$(PARTS))

.PHONY: demo test lint docs benchmark calibrate dist

demo: .venv/product
	$(BIN)/jastrow run skye

# Two processes share the cores, and huge pages make large models quicker to allocate.
test: .venv/tools
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE GLIBC_TUNABLES=glibc.malloc.hugetlb=1 \
		$(BIN)/python -m pytest -n 2 --dist loadfile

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
