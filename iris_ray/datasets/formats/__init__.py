"""The formats of `iris-ray data`. To add one, write its converter and list it here; its parameters are its flags."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from iris_ray.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.datasets.converter import ConversionContext, Converter

# By name, so that the command line lists them without importing any.
FORMATS = {
    "table": "table.TableConverter",
    "recording": "recording.RecordingConverter",
    "mind2web": "mind2web.Mind2WebSampledConverter",
    "mind2web-full": "mind2web.Mind2WebFullConverter",
    "mind2web-type": "mind2web.Mind2WebTypeConverter",
    "onejev": "jev.OneJevConverter",
    "mbeir": "reranking.MBeirConverter",
    "mmeb": "reranking.MmebConverter",
    "imajev": "jev.ImaJevConverter",
    "helpsteer3": "text.HelpSteer3Converter",
    "sgd": "sgd.SgdConverter",
    "goemotions": "text.GoEmotionsConverter",
    "boolq": "text.BoolQConverter",
    "mnli": "text.MnliConverter",
    "counterfactual": "counterfactual.CounterfactualConverter",
    "composed": "composed.ComposedConverter",
    "pages": "pages.PagesConverter",
    "written": "written.WrittenConverter",
    "pictures": "pictures.PicturesConverter",
    "pictures-blind": "pictures.BlindPicturesConverter",
}


def converter_factory(format: str, flags: Mapping[str, Any]) -> "Callable[[ConversionContext], Converter]":
    module, name = FORMATS[format].split(".")
    converter = getattr(import_module(f"{__name__}.{module}"), name)
    if foreign := [flag for flag in flags if flag not in inspect.signature(converter).parameters]:
        raise IrisError(f"--{foreign[0]} does not apply to the format {format}")
    return partial(converter, **flags)
