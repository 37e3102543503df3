"""BiLin-UCB (Du, Kakade, Lee, Lovett, Mahajan, Sun and Wang, 2021): one loop and its interchangeable parts.

Shape letters: m episodes, H levels, N distinct states, n transitions, A actions, d features, D parameters.
"""
