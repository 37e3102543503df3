"""The claims by name. Importing this file loads none of them."""

from hardrl.claims.claim import Claim
from hardrl.options import load

CLAIMS: dict[str, str] = {
    "theorem-3.6": "hardrl.claims.barrier:THEOREM_3_6",
    "theorem-4.6": "hardrl.claims.hindsight:THEOREM_4_6",
    "theorem-b.2": "hardrl.claims.resolution_adds_up:THEOREM_B_2",
    "good-prior": "hardrl.claims.barrier:GOOD_PRIOR",
    "reduction": "hardrl.claims.reduction:REDUCTION",
    "needle": "hardrl.claims.classical:NEEDLE",
    "ucbvi": "hardrl.claims.classical:UCBVI",
    "sparse-sampling": "hardrl.claims.classical:SPARSE_SAMPLING",
    "spanner": "hardrl.claims.landmarks:SPANNER",
    "chaining": "hardrl.claims.landmarks:CHAINING",
    "elimination": "hardrl.claims.elimination:ELIMINATION",
    "bilin-ucb": "hardrl.claims.bilinear:BILIN_UCB",
    "growth-in-d": "hardrl.claims.bilinear:GROWTH_IN_D",
    "growth-in-h": "hardrl.claims.bilinear:GROWTH_IN_H",
    "feature-selection": "hardrl.claims.structured:FEATURE_SELECTION",
    "factored": "hardrl.claims.structured:FACTORED",
    "regulator": "hardrl.claims.structured:REGULATOR",
    "tensorplan": "hardrl.claims.tensorplan:TENSORPLAN",
    "many-actions": "hardrl.claims.many_actions:MANY_ACTIONS",
    "few-actions": "hardrl.claims.few_actions:FEW_ACTIONS",
    "gap": "hardrl.claims.gap:GAP",
}


def load_claim(name: str) -> Claim:
    claim: Claim = load(CLAIMS[name])
    return claim
