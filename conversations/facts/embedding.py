"""The local embedding model. fastembed is an install extra, so nothing imports it before it is needed."""

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import platformdirs
from django.conf import settings

from supportdesk.core.lib.errors import Unavailable

logger = logging.getLogger(__name__)
_loading = threading.Lock()


@cache
def _model(name: str) -> Any:
    """One of fastembed's own names, or else a Hugging Face repository with `onnx/model.onnx` and mean pooling."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    with suppress(ValueError):  # It already knows the name.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=name), dim=0)
    options: dict[str, Any] = {"cache_dir": str(platformdirs.user_cache_path("supportdesk") / "models"), "threads": 1}
    return TextEmbedding(name, **options)


def embed(texts: Sequence[str]) -> list[bytes]:
    try:
        with _loading:
            model = _model(settings.EMBEDDING_MODEL)
    except Exception:
        logger.exception("The embedding model couldn't be loaded.")
        fix = "It needs the `facts` extra and, the first time, huggingface.co."
        raise Unavailable(
            "no_model", f"The embedding model {settings.EMBEDDING_MODEL} couldn't be loaded. {fix}"
        ) from None
    return [
        (vector / (vector @ vector) ** 0.5).astype("float16").tobytes() for vector in model.embed(texts, batch_size=32)
    ]


def similarities(question: bytes, vectors: Sequence[bytes]) -> list[float]:
    import numpy

    asked = numpy.frombuffer(question, "float16").astype("float32")
    return (numpy.frombuffer(b"".join(vectors), "float16").astype("float32").reshape(-1, len(asked)) @ asked).tolist()
