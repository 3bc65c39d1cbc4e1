"""Pre-trained weights: from the Hub or a folder, as safetensors, and never with code of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from safetensors import SafetensorError
from transformers import AutoTokenizer
from transformers.utils import logging

from ..base import bounded
from .trainer import NeuralDetector


class PretrainedDetector(NeuralDetector):
    """A network around pre-trained weights, which its `_network` gets from `self._load(a_transformers_class)`.

    Attributes:
        checkpoint: A model's name on the Hub, or a folder with `config.json` and `model.safetensors`.
        revision: The branch, tag or commit of a model on the Hub.

    Example:
        >>> from transformers import PatchTSTConfig, PatchTSTForPretraining
        >>> from shad_datasets.detectors.neural.trainer import Network
        >>> from shad_datasets.detectors.neural.weights import PretrainedDetector
        >>> config = PatchTSTConfig(context_length=16, d_model=8, num_hidden_layers=1, random_mask_ratio=0.0)
        >>> PatchTSTForPretraining(config).save_pretrained("weights")  # in place of trained ones
        >>> class Rebuilder(Network):
        ...     def __init__(self, model):
        ...         super().__init__()
        ...         self.model = model
        ...
        ...     def forward(self, windows):
        ...         return self.model(past_values=windows).prediction_output.flatten(2).mT
        >>> class Mine(PretrainedDetector):
        ...     def _network(self, values):
        ...         return Rebuilder(self._load(PatchTSTForPretraining))
        >>> Mine(checkpoint="weights", window=16, epochs=0).fit_score(np.sin(np.arange(200))).shape
        (200,)
    """

    checkpoint: str = ""
    revision: str = "main"
    learning_rate: float = bounded(1e-4, 0)
    epochs: int = bounded(3, 0)
    windows_per_epoch: int | None = bounded(128, 2)
    batch_size: int = bounded(8, 2)

    threshold_rows: ClassVar[int] = 1024  # a run scores only so many training rows, as they cost as much as test rows

    @contextmanager
    def _loading(self) -> Iterator[dict[str, Any]]:
        """Options for `from_pretrained`, with its failures as one line."""
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        # Layers are left out on purpose, which it would report at length.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield {"revision": self.revision, "trust_remote_code": False}
        except (OSError, ValueError, SafetensorError) as error:
            reason = str(error).strip().partition("\n")[0][:200]
            raise ValueError(
                f"cannot load the weights {self.checkpoint!r}; check the name and the connection, or set checkpoint to "
                f"a folder with config.json and model.safetensors ({reason})"
            ) from None
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()

    def _load(
        self,
        kind: Any,
        layers: int | None = None,
        settings: dict[str, Any] | None = None,
        needs: str = "model_type",
        **arguments: Any,
    ) -> Any:
        """The checkpoint as a `transformers` model of this class, with only its first `layers` if that is given.

        `settings` change its configuration, which must have the key `needs`. `arguments` go to the class.
        """
        with self._loading():
            found, _ = kind.config_class.get_config_dict(self.checkpoint, revision=self.revision)
            if found.get("model_type") != kind.config_class.model_type:
                raise ValueError(f"its model type is {found.get('model_type')}, not {kind.config_class.model_type}")
            if needs not in found:
                raise ValueError(f"its configuration has no {needs}")
            config = kind.config_class.from_dict(found | (settings or {}))
        if layers is not None:
            if layers > config.num_hidden_layers:
                raise ValueError(f"{self.checkpoint} has only {config.num_hidden_layers} layers; lower layers")
            config.num_hidden_layers = layers
        with self._loading() as options:
            model, report = kind.from_pretrained(
                self.checkpoint,
                config=config,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **options | arguments,
            )
            # It would go on with random numbers in their place.
            if absent := sorted({*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}):
                raise ValueError(f"they lack {absent[0]}")
        return model

    def _embed_text(self, model: Any, text: str) -> torch.Tensor:
        """The model's word vectors for this text."""
        with self._loading() as options:
            tokens = AutoTokenizer.from_pretrained(self.checkpoint, **options)(text)["input_ids"]
        return model.get_input_embeddings().weight.detach()[tokens]

    def _check_metrics(self, most: int) -> None:
        if self.n_metrics_ > most:
            raise ValueError(
                f"{type(self).__name__} takes at most {most} metrics with {self.checkpoint}, not {self.n_metrics_}; "
                "select fewer, or use a method that reads each on its own, such as unitime or chronos"
            )

    def _check_tokens(self, count: int, most: int) -> None:
        if count > most:
            raise ValueError(
                f"{self.checkpoint} reads at most {most} tokens, and this needs {count}; set a smaller window"
            )
