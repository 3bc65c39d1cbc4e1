"""The methods that need no torch, as data."""

from typing import Any

from ..method import Method, Setting


def _settings(shad: str, **tab: Any) -> dict[str, Setting]:
    return {"shad": Setting(shad), "tab": Setting("train", tab)}


ON_TEST = {"shad": Setting("test"), "tab": Setting("test")}
_MERLION_FOREST = {
    "window": 1,
    "differences": True,
    "n_estimators": 100,
    "max_samples": 16384,
    "max_features": 1.0,
    "outside": "edge",
}
_RAW = {"tab": Setting("train", {"scaling": "none"})}

CLASSICAL = {
    "knn": Method(
        "classical.neighbours:KNN",
        "distance",
        "Knorr and Ng, 1998",
        _settings("test", scaling="none", n_neighbors=5, method="largest"),
        random=False,
        imports=("scipy.spatial",),
    ),
    "lof": Method(
        "classical.neighbours:LOF",
        "density",
        "Breunig et al., 2000",
        _settings("test", scaling="none", n_neighbors=20),
        random=False,
        imports=("scipy.spatial",),
    ),
    "hbos": Method(
        "classical.hbos:HBOS",
        "density",
        "Goldstein and Dengel, 2012",
        _settings("test", scaling="none", n_bins=10, tol=0.1, lookup="pyod"),
        tuned_on=("asd",),
        random=False,
    ),
    "pca": Method(
        "classical.subspace:PCA",
        "subspace",
        "Aggarwal, 2015",
        _settings("test", window=10, distance="mahalanobis", max_windows=16384),
        random=False,
        tiny={"window": 8},
        looks_ahead=True,
    ),
    "kmeans": Method(
        "classical.clustering:KMeansAD",
        "distance",
        "Yairi et al., 2001",
        _settings("test", window=100, n_clusters=20),
        tiny={"window": 8},
        looks_ahead=True,
    ),
    "iforest": Method(
        "classical.isolation:IForest",
        "isolation",
        "Liu et al., 2008",
        {"shad": Setting("test"), "tab": Setting("train", _MERLION_FOREST, univariate={"window": 2})},
        tiny={"window": 4, "n_estimators": 100},
        looks_ahead=True,
    ),
    "cblof": Method(
        "classical.clustering:CBLOF",
        "distance",
        "He et al., 2003",
        _settings("test", scaling="none", n_clusters=8, alpha=0.9),
    ),
    "robust_pca": Method(
        "classical.subspace:RobustPCA", "subspace", "Paffenroth et al., 2018", _settings("test"), random=False
    ),
    "ocsvm": Method(
        "classical.boundary:OCSVM",
        "boundary",
        "Schölkopf et al., 1999",
        _settings("train", scaling="none", nu=0.5, max_rows=16384, output="decision"),
        random=False,
    ),
    "mcd": Method("classical.boundary:MCD", "boundary", "Rousseeuw, 1984", _settings("train")),
    "stat_threshold": Method("classical.deviation:StatThreshold", "deviation", "Bhatnagar et al., 2021", random=False),
    "zms": Method("classical.deviation:ZMS", "deviation", "Bhatnagar et al., 2021", random=False),
    "arima": Method("classical.arima:ARIMA", "forecasting", "Box and Jenkins, 1970", random=False),
    "sarima": Method(
        "classical.arima:SARIMA", "forecasting", "Box and Jenkins, 1970", random=False, tiny={"max_rows": 400}
    ),
    "spectral_residual": Method(
        "classical.spectral:SpectralResidual", "spectral", "Ren et al., 2019", ON_TEST, random=False, looks_ahead=True
    ),
    "dwt_mlead": Method(
        "classical.wavelet:DWTMLEAD",
        "spectral",
        "Thill et al., 2017",
        random=False,
        looks_ahead=True,
        can_be_causal=False,
    ),
    "left_stampi": Method(
        "classical.matrix_profile:LeftSTAMPi",
        "distance",
        "Yeh et al., 2016",
        random=False,
        tiny={"window": 8},
        looks_ahead=True,
    ),
    "deep_point": Method(
        "classical.deep_point:DeepPoint",
        "reconstruction",
        "Bhatnagar et al., 2021",
        ON_TEST,
        tiny={"width": 16},
        looks_ahead=True,
        can_be_causal=False,
    ),
    "eif": Method("classical.projections:EIF", "isolation", "Hariri et al., 2021", _RAW, tiny={"n_estimators": 50}),
    "copod": Method(
        "classical.tails:COPOD", "density", "Li et al., 2020", _settings("test"), random=False, looks_ahead=True
    ),
    "ecod": Method(
        "classical.tails:ECOD", "density", "Li et al., 2022", _settings("test"), random=False, looks_ahead=True
    ),
    "mmpad": Method(
        "classical.mmpad:MMPAD",
        "distance",
        "Yeh et al., 2024",
        dict.fromkeys(("shad", "tab"), Setting("test", univariate={"n_neighbors": 5})),
        random=False,
        tiny={"window": 8, "n_neighbors": 3, "share": 0.1},
        looks_ahead=True,
        can_be_causal=False,
    ),
    "loda": Method("classical.projections:LODA", "density", "Pevný, 2016", _RAW),
}
