"""The works that most claims come from."""

PAPER = "Pinon, Jungers and Delvenne"
TALK = 'Mahajan, "Computational-Statistical Gaps in Reinforcement Learning"'
