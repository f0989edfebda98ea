"""Every public name is a promise, so changing the list must be deliberate."""

import inspect
import pkgutil

import tensorstream_jax as ts
from tools import public_api

REWRITE = "run `python -m tools.public_api`"


def test_nothing_that_was_promised_is_gone_or_changed():
    promised = public_api.LISTING.read_text(encoding="utf-8").splitlines()
    assert sorted(set(promised) - set(public_api.listing().splitlines())) == []


def test_nothing_is_public_by_accident():
    assert public_api.listing() == public_api.LISTING.read_text(encoding="utf-8"), REWRITE
    modules = {module.name for module in pkgutil.iter_modules(ts.__path__)}
    assert {name for name in {*modules, *dir(ts)} if not name.startswith("_")} <= {
        *ts.__all__,
        "compat",
    }


def test_every_public_name_has_a_docstring():
    documented = [entry for entry in public_api.entries() if entry.needs_docstring]
    assert [entry.name for entry in documented if not inspect.getdoc(entry.value)] == []


def test_the_reference_is_current():
    assert public_api.reference() == public_api.REFERENCE.read_text(encoding="utf-8"), REWRITE
