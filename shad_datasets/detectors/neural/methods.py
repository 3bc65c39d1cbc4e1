"""The methods that need torch, as data."""

from dataclasses import replace
from typing import Any

from ..method import Method, Setting


def _tab(
    epochs: int,
    batch_size: int,
    learning_rate: float = 1e-4,
    decay: float = 0.5,
    single: dict[str, Any] | None = None,
    **sizes: Any,
) -> Setting:
    """TAB's schedule, which goes through every window in each epoch. `single` is what differs for single metrics."""
    schedule = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate, "decay": decay}
    return Setting("train", schedule | {"windows_per_epoch": None} | sizes, single or {})


def _network(target: str, family: str, paper: str, tab: Setting | None = None, **tiny: Any) -> Method:
    """It looks ahead unless given `looks_ahead=False`, as most networks judge a row within a whole window."""
    settings, looks_ahead = {"shad": Setting(), "tab": tab or Setting()}, tiny.pop("looks_ahead", True)
    tuned_on, smooths = tiny.pop("tuned_on", ()), tiny.pop("smooths", False)
    sizes = {"epochs": 6, **tiny}
    return Method(
        f"neural.{target}",
        family,
        paper,
        settings,
        tuned_on=tuned_on,
        smooths=smooths,
        extra="torch",
        tiny=sizes,
        shots=("full", "few"),
        looks_ahead=looks_ahead,
    )


def _on_language_model(target: str, paper: str, tab: Setting, **tiny: Any) -> Method:
    method = _network(f"language.{target}", "language model", paper, tab, layers=1, **_BRIEF | tiny)
    return replace(method, extra="pretrained", licence="Apache-2.0; weights MIT")


def _forecaster(target: str, paper: str, extra: str = "pretrained", single: dict[str, Any] | None = None) -> Method:
    method = _network(
        f"pretrained.{target}", "pre-trained", paper, _tab(10, 128, single=single), window=32, horizon=8, **_BRIEF
    )
    return replace(method, extra=extra, shots=("zero", "few", "full"), looks_ahead=False)


_BRIEF: dict[str, Any] = {"windows_per_epoch": 128, "batch_size": 16, "learning_rate": 5e-3}
_SMALL = {"window": 32, "width": 8, "heads": 2, "layers": 1, **_BRIEF}
# Its authors' 200 steps of 512 patches, for a series that has so many.
_PAANO = {"epochs": 200, "patience": 200, "batch_size": 512, "memory_windows": None, "scoring_stride": 1}
_REBUILDS = "reconstruction"

NEURAL = {
    "autoencoder": _network(
        "autoencoder:AutoEncoder",
        _REBUILDS,
        "Sakurada and Yairi, 2014",
        _tab(50, 512, 1e-3, 1.0, {"epochs": 10, "learning_rate": 5e-5}, hidden=(25, 10, 5), dropout=0.0),
        looks_ahead=False,
    ),
    "cnn": _network("cnn:CNN", "forecasting", "Munir et al., 2018", window=24, looks_ahead=False),
    "lstm_ad": _network("lstm_ad:LSTMAD", "forecasting", "Malhotra et al., 2015", window=16),
    "usad": _network("usad:USAD", _REBUILDS, "Audibert et al., 2020", tuned_on=("asd",), window=8),
    "omni_anomaly": _network("omni_anomaly:OmniAnomaly", _REBUILDS, "Su et al., 2019", window=8),
    "timesnet": _network(
        "timesnet:TimesNet",
        _REBUILDS,
        "Wu et al., 2023",
        _tab(
            10,
            32,
            single={"width": 8, "hidden": 8, "layers": 3, "epochs": 3},
            window=100,
            width=64,
            hidden=64,
            layers=2,
        ),
        window=32,
        windows_per_epoch=1024,
        tuned_on=("asd",),
    ),
    "fits": _network("fits:FITS", _REBUILDS, "Xu et al., 2024", window=32, frequencies=4, learning_rate=0.02),
    "anomaly_transformer": _network(
        "anomaly_transformer:AnomalyTransformer",
        _REBUILDS,
        "Xu et al., 2022",
        _tab(3, 64, 1e-3, single={"learning_rate": 1e-4}, window=100),
        window=16,
        width=16,
        layers=1,
        learning_rate=3e-3,
        windows_per_epoch=128,
        tuned_on=("asd",),
    ),
    "vae": _network(
        "vae:VAE",
        _REBUILDS,
        "Kingma and Welling, 2014",
        _tab(10, 1024, 1e-3, 1.0),
        batch_size=32,
        learning_rate=5e-3,
        looks_ahead=False,
    ),
    "dagmm": _network(
        "dagmm:DAGMM",
        "density",
        "Zong et al., 2018",
        _tab(10, 256, 1e-3, 1.0),
        batch_size=64,
        learning_rate=5e-3,
        looks_ahead=False,
    ),
    "lstmed": _network(
        "lstmed:LSTMED", _REBUILDS, "Malhotra et al., 2016", _tab(10, 256, 1e-3, 1.0), window=8, learning_rate=0.01
    ),
    "torsk": Method(
        "neural.torsk:Torsk",
        "forecasting",
        "Heim and Avery, 2019",
        extra="torch",
        tiny={"frame": 2, "forecast_frames": 2, "recent_frames": 2, "reference_frames": 50},
        looks_ahead=True,
        can_be_causal=False,
        tuned_on=("asd", "skab"),
    ),
    "dlinear": _network(
        "linear:DLinear",
        _REBUILDS,
        "Zeng et al., 2023",
        _tab(10, 64, single={"epochs": 1, "batch_size": 128}),
        window=32,
        **_BRIEF,
    ),
    "nlinear": _network(
        "linear:NLinear",
        _REBUILDS,
        "Zeng et al., 2023",
        _tab(10, 64, single={"epochs": 3, "batch_size": 128}),
        window=32,
        **_BRIEF,
    ),
    "patchtst": _network(
        "patchtst:PatchTST",
        _REBUILDS,
        "Nie et al., 2023",
        _tab(10, 32, single={"width": 8, "hidden": 8, "epochs": 3}),
        hidden=8,
        **_SMALL,
    ),
    "itransformer": _network(
        "itransformer:ITransformer",
        _REBUILDS,
        "Liu et al., 2024",
        _tab(5, 64, single={"width": 64, "hidden": 128, "layers": 3, "epochs": 3}),
        hidden=8,
        **_SMALL,
    ),
    "modern_tcn": _network(
        "modern_tcn:ModernTCN",
        _REBUILDS,
        "Luo and Wang, 2024",
        _tab(1, 64, 1e-3, single={"width": 8, "kernel": 51, "epochs": 5, "learning_rate": 1e-4}),
        window=32,
        width=8,
        **_BRIEF,
    ),
    "duet": _network("duet:DUET", _REBUILDS, "Qiu et al., 2025", _tab(10, 256), hidden=8, **_SMALL),
    "catch": _network(
        "catch:CATCH", _REBUILDS, "Wu et al., 2025", _tab(3, 64), inner_window=8, head_width=4, features=8, **_SMALL
    ),
    "dcdetector": _network(
        "dcdetector:DCdetector",
        "contrastive",
        "Yang et al., 2023",
        _tab(3, 128, single={"window": 90, "patches": (3, 5)}),
        patches=(2, 4),
        **_SMALL | {"width": 64, "learning_rate": 1e-4},
    ),
    "dualtf": _network(
        "dualtf:DualTF",
        _REBUILDS,
        "Nam et al., 2024",
        _tab(1, 8, single={"learning_rate": 1e-5}),
        inner_window=8,
        inner_stride=4,
        **_SMALL | {"width": 4},
    ),
    "tranad": _network(
        "tranad:TranAD", _REBUILDS, "Tuli et al., 2022", _tab(5, 64, window=100), window=8, **_BRIEF, looks_ahead=False
    ),
    "contraad": _network(
        "contraad:ContraAD",
        "contrastive",
        "Zhuang et al., 2025",
        _tab(5, 64),
        reach=1,
        dropout=0.0,
        **_SMALL | {"window": 100, "width": 32, "epochs": 3, "batch_size": 4},
    ),
    "paano": _network(
        "paano:PaAno",
        "distance",
        "Park and Kang, 2026",
        Setting("train", _PAANO, univariate={"window": 64}),
        window=6,
        width=8,
        scoring_stride=1,
        **_BRIEF,
    ),
    "stream_vae": _network(
        "stream_vae:StreamVAE",
        _REBUILDS,
        "Özer et al., 2025",
        _tab(50, 128, 1e-3, 1.0),
        window=8,
        hidden=16,
        latent=8,
        **_BRIEF,
        smooths=True,
    ),
    "kan_ad": _network(
        "kan_ad:KANAD", "forecasting", "Zhou et al., 2025", _tab(100, 1024, 1e-2, 0.95), window=16, looks_ahead=False
    ),
    "gpt4ts": _on_language_model("gpt4ts:GPT4TS", "Zhou et al., 2023", _tab(20, 64), window=32, segment=32),
    "unitime": _on_language_model(
        "unitime:UniTime",
        "Liu et al., 2024",
        _tab(20, 64, single={"window": 96}, window=512, tuned="norms"),
        window=32,
        decoder_layers=1,
    ),
    "calf": _on_language_model("calf:CALF", "Liu et al., 2025", _tab(20, 64, 5e-4), window=32, hidden=16, words=8),
    "llm_mixer": _on_language_model(
        "llm_mixer:LLMMixer", "Kowsher et al., 2024", _tab(20, 64, 1e-3, language_model=False), window=32, width=4
    ),
    "chronos": _forecaster("chronos:Chronos", "Ansari et al., 2024"),
    "timesfm": _forecaster("timesfm:TimesFM", "Das et al., 2024"),
    "ttm": _forecaster("ttm:TinyTimeMixer", "Ekambaram et al., 2024", single={"window": 96}, extra="ttm"),
    "tspulse": replace(
        _network(
            "pretrained.tspulse:TSPulse",
            "pre-trained",
            "Ekambaram et al., 2025",
            smooths=True,
            window=8,
            context=32,
            **_BRIEF,
        ),
        extra="ttm",
        shots=("zero", "few", "full"),
    ),
}
