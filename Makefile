PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,train

.PHONY: run test

run: $(VENV)/.run
	$(VENV)/bin/cobaya-run --force yaml/kite_tt_lite.yaml
	$(VENV)/bin/kite plot chains/kite_tt_lite

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(VENV)/bin/python -m pytest -n logical --maxprocesses 4 --dist loadfile

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: setup.cfg | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --editable .
	touch $@

$(VENV)/.test: setup.cfg | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --editable '.[$(EXTRAS)]'
	touch $@ $(VENV)/.run
