PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: test demo lint

test: $(INSTALLED)
	$(BIN)/pytest

demo: $(INSTALLED)
	$(BIN)/npml run specs/name_movers.npm

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy npm_lang
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt tests/peers.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[hf,captum,dev]" -r tests/peers.txt -c constraints.txt
	touch $@
