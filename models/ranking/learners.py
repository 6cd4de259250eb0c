"""The paper's four learners. Each fits its whole grid of settings at once, simplest first."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge, lasso_path

from models.events.sequences import Integers
from models.ranking.features import Floats
from models.ranking.model import SizeCurve
from models.ranking.options import Learner
from models.ranking.regressors import Linear, Regressor, Trees

Grid = dict[str, Regressor]

# Features are standardised and weights average 1, so the same penalties suit any market.
_RIDGE_PENALTIES = np.geomspace(100, 0.01, 9)
_LASSO_PENALTIES = np.geomspace(0.1, 0.001, 11)
_FOREST_TREES, _FOREST_LEAVES = (50, 100), (16, 64)
_BOOSTED_TREES, _BOOSTED_LEAVES = (50, 100, 200), (4, 12)
_LEARNING_RATE = 0.04
_TREE_LIMITS = {"min_samples_leaf": 5, "max_features": 0.2}
_SIZE_QUANTILES = (0.01, 0.1, 0.3, 0.6, 0.95)
# Scaling up the size columns all but exempts them from the ridge penalty, which is meant for the patterns.
_SIZE_STRETCH, _SIZE_PENALTY = 30, 1.0


def size_effect(devices: Integers, features: Floats, like_rate: Floats, weights: Floats) -> SizeCurve:
    """The partial effect of size on the like rate, as a linear spline. It is zero at the median size.

    Friends and bought likes lift small apps, and a small app passes the proportion test only with an extreme rate.
    A learner that meets this unexplained concludes that the fewer users an app has, the better it is.
    """
    knots = np.unique(np.quantile(devices, _SIZE_QUANTILES))
    hats = np.column_stack([SizeCurve(knots, _SIZE_STRETCH * unit)(devices) for unit in np.eye(len(knots))])
    fitted = Ridge(_SIZE_PENALTY * len(devices)).fit(np.hstack([hats, features]), like_rate, weights)
    values = _SIZE_STRETCH * fitted.coef_[: len(knots)]
    return SizeCurve(knots, values - SizeCurve(knots, values)(np.median(devices, keepdims=True)))


def _ridge(features: Floats, like_rate: Floats, weights: Floats, seed: int) -> Grid:
    # One copy of the target for each penalty, which lets one decomposition serve them all.
    targets = np.tile(like_rate[:, np.newaxis], len(_RIDGE_PENALTIES))
    fitted = Ridge(_RIDGE_PENALTIES * len(like_rate)).fit(features.astype(np.float64), targets, weights)
    return _linear_grid(_RIDGE_PENALTIES, fitted.intercept_, fitted.coef_)


def _lasso(features: Floats, like_rate: Floats, weights: Floats, seed: int) -> Grid:
    # `lasso_path` knows neither weights nor an intercept, so both go into its input.
    centre, mean, root = np.average(features, 0, weights), np.average(like_rate, 0, weights), np.sqrt(weights)
    scaled = (features - centre) * root[:, np.newaxis], (like_rate - mean) * root
    _, slopes, _ = lasso_path(*scaled, alphas=_LASSO_PENALTIES, tol=1e-3, max_iter=20_000)
    return _linear_grid(_LASSO_PENALTIES, mean - centre @ slopes, slopes.T)


def _linear_grid(penalties: Floats, intercepts: Floats, slopes: Floats) -> Grid:
    return {
        f"penalty {penalty:.2g}": Linear(float(intercept), row)
        for penalty, intercept, row in zip(penalties, intercepts, slopes, strict=True)
    }


def _forest(features: Floats, like_rate: Floats, weights: Floats, seed: int) -> Grid:
    def grow(leaves: int) -> dict[int, Trees]:
        forest = RandomForestRegressor(max(_FOREST_TREES), max_leaf_nodes=leaves, random_state=seed, **_TREE_LIMITS)
        estimators = forest.fit(features, like_rate, weights).estimators_
        return {trees: as_arrays(estimators[:trees], 0, 1 / trees) for trees in _FOREST_TREES}

    return _tree_grid(grow, _FOREST_LEAVES)


def _boosted(features: Floats, like_rate: Floats, weights: Floats, seed: int) -> Grid:
    def grow(leaves: int) -> dict[int, Trees]:
        boosted = GradientBoostingRegressor(
            n_estimators=max(_BOOSTED_TREES),
            learning_rate=_LEARNING_RATE,
            subsample=0.5,
            max_depth=None,
            max_leaf_nodes=leaves,
            random_state=seed,
            **_TREE_LIMITS,
        )
        estimators = boosted.fit(features, like_rate, weights).estimators_.ravel()
        mean = float(np.average(like_rate, 0, weights))
        return {trees: as_arrays(estimators[:trees], mean, _LEARNING_RATE) for trees in _BOOSTED_TREES}

    return _tree_grid(grow, _BOOSTED_LEAVES)


def _tree_grid(grow: Callable[[int], dict[int, Trees]], sizes: Sequence[int]) -> Grid:
    """Trees take most of a large run, and scikit-learn grows them without holding the interpreter's lock."""
    with ThreadPoolExecutor() as threads:
        grown = zip(sizes, threads.map(grow, sizes), strict=True)
    return {f"{trees} trees of {leaves} leaves": fit for leaves, fits in grown for trees, fit in fits.items()}


def as_arrays(estimators: Sequence[Any], intercept: float, share: float) -> Trees:
    """scikit-learn's trees as `intercept + share * their sum`."""
    trees = [estimator.tree_ for estimator in estimators]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes

    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    def children(name: str) -> Any:
        return np.where(joined(name) < 0, np.arange(sum(sizes)), joined(name) + np.repeat(roots, sizes))

    return Trees(
        intercept,
        roots,
        feature=joined("feature").clip(0),
        threshold=joined("threshold"),
        left=children("children_left"),
        right=children("children_right"),
        value=share * joined("value").ravel(),
    )


LEARNERS: dict[Learner, Callable[[Floats, Floats, Floats, int], Grid]] = {
    Learner.RIDGE: _ridge,
    Learner.LASSO: _lasso,
    Learner.FOREST: _forest,
    Learner.BOOSTED: _boosted,
}
