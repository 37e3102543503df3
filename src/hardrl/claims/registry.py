"""The claims by name. Each is a function without arguments that returns a Finding."""

CLAIMS: dict[str, str] = {
    "theorem-3.6": "hardrl.claims.barrier:theorem_3_6",
    "theorem-4.6": "hardrl.claims.barrier:theorem_4_6",
    "theorem-b.2": "hardrl.claims.resolution_adds_up:theorem_b_2",
    "good-prior": "hardrl.claims.barrier:good_prior",
    "reduction": "hardrl.claims.reduction:reduction",
    "needle": "hardrl.claims.classical:needle",
    "ucbvi": "hardrl.claims.classical:ucbvi",
    "sparse-sampling": "hardrl.claims.classical:sparse_sampling",
    "spanner": "hardrl.claims.landmarks:spanner",
    "chaining": "hardrl.claims.landmarks:chaining",
    "elimination": "hardrl.claims.elimination:elimination",
    "bilin-ucb": "hardrl.claims.bilinear:bilin_ucb",
    "tensorplan": "hardrl.claims.bilinear:tensorplan",
    "many-actions": "hardrl.claims.many_actions:many_actions",
    "gap": "hardrl.claims.gap:gap",
}
