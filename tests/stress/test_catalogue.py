"""The catalogue leaves out no public name."""

import pytest

import fewbits
from stress.catalogue import CALLS
from stress.catalogue_algebra import UNSUPPORTED
from stress.names import missing_from


def test_every_public_name_is_called():
    assert not missing_from(CALLS)


def test_a_name_that_is_left_out_is_noticed():
    fewer = [call for call in CALLS if call.action not in ("audit", "Expander", "retry")]
    assert missing_from(fewer) == {
        "fewbits.pir.audit",
        "fewbits.gof.Expander",
        "fewbits.pir.Client.retry",
    }


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_unsupported_methods_have_no_valid_call(name):
    with pytest.raises((TypeError, NotImplementedError), match=name):
        getattr(fewbits.GF(7)([1, 2]), name)()
