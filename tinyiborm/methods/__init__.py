"""One file for each method, to be read top to bottom beside its paper."""

from typing import Any

from tinyiborm.common import UserError
from tinyiborm.methods.a2c import A2c
from tinyiborm.methods.a3c import A3c
from tinyiborm.methods.alphago import AlphaGo
from tinyiborm.methods.alphazero import AlphaZero
from tinyiborm.methods.base import Config, Method, checked, flag
from tinyiborm.methods.d4pg import D4pg
from tinyiborm.methods.ddpg import Ddpg
from tinyiborm.methods.iborm import Iborm, Smadron
from tinyiborm.methods.iborm_set import IbormSet
from tinyiborm.methods.smadqn import Dqn, Smadqn

METHODS: dict[str, type[Method]] = {
    "iborm": Iborm,
    "smadron": Smadron,
    "smadqn": Smadqn,
    "dqn": Dqn,
    "iborm-set": IbormSet,
    "a2c": A2c,
    "a3c": A3c,
    "ddpg": Ddpg,
    "d4pg": D4pg,
    "alphago": AlphaGo,
    "alphazero": AlphaZero,
}


def make_config(algo: str, **given: Any) -> Config:
    """The method's defaults, then those of its preset or task, then what was given."""
    config_type = METHODS[checked("algo", algo, str, *METHODS)].config_type
    known = config_type.settings()
    chosen = {name: given[name] for name in given if name in known}
    defaults = {k: v for k, v in config_type(**chosen).defaults().items() if k in known}
    config = config_type(**defaults | chosen)
    for name in given:
        if name not in known or name in config.unused():
            where = " on this task" if name in known else ""
            raise UserError(f"{algo} doesn't use {flag(name)}{where}")
    return config
