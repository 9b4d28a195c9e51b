"""IBORM at the optimum of its bottleneck: our extension.

IBORM's information terms push z toward the least that still says all that x says of the action.
That is the belief p(a | x), which the classifier already computes. So here G reads only that.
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
