"""Rank apps by what their users do with them, after Liu et al. (2017). See docs/ranking.md.

`features`, `regressors` and `model` need only numpy, as the live monitor imports them. The rest fits and measures.
"""
