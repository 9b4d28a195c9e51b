"""One file for each method, to be read top to bottom beside its paper.

In the shapes of arrays, E is the number of parallel episodes, L is the number of learning agents in
an episode, and J is the number of teammates that each agent observes.
"""

from tinyiborm.common import UserError
from tinyiborm.common.imports import import_named
from tinyiborm.methods.actor_critic.a2c import A2c
from tinyiborm.methods.actor_critic.a3c import A3c
from tinyiborm.methods.actor_critic.d4pg import D4pg
from tinyiborm.methods.actor_critic.ddpg import Ddpg
from tinyiborm.methods.actor_critic.ppo import Ppo
from tinyiborm.methods.base import Method
from tinyiborm.methods.dqn import Dqn
from tinyiborm.methods.iborm import Iborm, Smadron
from tinyiborm.methods.iborm_belief import IbormBelief
from tinyiborm.methods.iborm_set import IbormSet
from tinyiborm.methods.iborm_vib import IbormVib
from tinyiborm.methods.planning.alphago import AlphaGo
from tinyiborm.methods.planning.alphazero import AlphaZero
from tinyiborm.methods.qmix import Qmix
from tinyiborm.methods.smadqn import Smadqn
from tinyiborm.methods.vdn import Vdn

METHODS: dict[str, type[Method]] = {
    "iborm": Iborm,
    "smadron": Smadron,
    "smadqn": Smadqn,
    "dqn": Dqn,
    "vdn": Vdn,
    "qmix": Qmix,
    "iborm-belief": IbormBelief,
    "iborm-vib": IbormVib,
    "iborm-set": IbormSet,
    "ppo": Ppo,
    "a2c": A2c,
    "a3c": A3c,
    "ddpg": Ddpg,
    "d4pg": D4pg,
    "alphago": AlphaGo,
    "alphazero": AlphaZero,
}


def find_method(algo: str) -> type[Method]:
    """The class of a method, found by its name in `METHODS`, or as module:Class."""
    if algo in METHODS:
        return METHODS[algo]
    module, colon, name = str(algo).partition(":")
    if not colon:
        raise UserError(f"unknown method {algo!r}: --algo is {', '.join(METHODS)} or module:Class")
    found = getattr(import_named(module), name, None)
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UserError(f"{module} has no class {name} that is a subclass of Method")
    if found.__abstractmethods__:
        raise UserError(f"{algo} lacks {' and '.join(sorted(found.__abstractmethods__))}()")
    return found
