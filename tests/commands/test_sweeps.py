import pytest

from tinyiborm.commands.sweeps import _alternatives

pytest.importorskip("pettingzoo")


@pytest.mark.parametrize(
    "typed, values",
    [
        ("N=3,4", ["N=3", "N=4"]),
        ("size=(3,4)", ["size=(3,4)"]),
        ("size=[1,2],[3]", ["size=[1,2]", "size=[3]"]),
        ("mode=easy,true", ["mode=easy", "mode=true"]),
        ("text='a,b'", ["text='a,b'"]),
        ("label=(3,4),auto", ["label=(3,4)", "label=auto"]),
        ("text=", ["text="]),
    ],
)
def test_an_env_arg_is_split_at_its_outer_commas(typed, values):
    assert _alternatives(typed) == values
