"""IBORM at the optimum of its bottleneck: our extension.

IBORM's information terms push the code z to keep only what a teammate's behaviour x says about the
teammate's action a. The smallest such code is the belief p(a | x), which IBORM's classifier already
computes. So here the Q-network reads only that belief.
"""

from dataclasses import dataclass

from tinyiborm.methods.iborm import Smadron, SmadronConfig
from tinyiborm.methods.readers import BeliefReader


@dataclass
class IbormBeliefConfig(SmadronConfig):
    families = SmadronConfig.families | {"iborm-belief"}


class IbormBelief(Smadron):
    """Q-learning that sees only which action it believes each teammate to have taken."""

    config_type = IbormBeliefConfig
    reader_type = BeliefReader
