"""Mahajan's reduction from 3-SAT: walk to a solution by flipping variables, under linear V* and Q*.

Letters in this package: v variables, m clauses, H flips, N = H + v, r the degree, D Hamming distance,
w the assignment, w* the hidden solution, l the flips so far, and C(w) the first clause that w falsifies.
"""
