"""Merging a LoRA adapter into a network. peft does the arithmetic.

peft cannot load an adapter whose layers transformers has since renamed, as it has those of most
image models (`query` is now `q_proj`). So the layers are found by the adapter's own tensors.
"""

import re
from dataclasses import dataclass
from typing import Any

import peft
from peft.utils.other import get_pattern_key
from torch import Tensor
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightRenaming, rename_source_key

from cilkit.errors import InputError, listing
from cilkit.networks.backbones.adapters import MERGE_IT

_PASSED_ON = ("use_rslora", "use_dora", "lora_bias")
_UNDERSTOOD = {
    *_PASSED_ON,
    *("r", "lora_alpha", "rank_pattern", "alpha_pattern", "init_lora_weights"),
    # The tensors show what these chose.
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"),
    *("modules_to_save", "bias", "fan_in_fan_out"),
    # These have no part in the answers.
    *("peft_type", "peft_version", "task_type", "auto_mapping", "inference_mode"),
    *("base_model_name_or_path", "revision", "lora_dropout", "eva_config"),
}
# Some ways to start an adapter also change its base. peft can repeat only these two exactly.
_REPEATED_STARTS = ("pissa", "olora")
_PLAIN_STARTS = (None, True, False, "gaussian", "eva", "orthogonal")
_WRAPPERS = re.compile(r"^base_model\.model\.|_orig_mod\.|base_layer\.")
_SPARE_COPY = re.compile(r"\.(original_module|modules_to_save)\.")  # bias="all" saves them too


def check_settings(name: str, settings: dict[str, Any]) -> None:
    """Refuse whatever might change the answers in a way that is not applied here."""
    if settings.get("peft_type") != "LORA":
        kind = settings.get("peft_type", "unknown")
        raise InputError(
            f"The adapter in {name} is of the kind {kind!r}, and cilkit applies only LoRA. "
            + MERGE_IT
        )
    usual = peft.LoraConfig().to_dict()
    others = [key for key in settings.keys() - _UNDERSTOOD if settings[key] != usual.get(key)]
    others = [key for key in sorted(others) if settings[key]]
    if (start := settings.get("init_lora_weights")) not in (*_PLAIN_STARTS, *_REPEATED_STARTS):
        others.append(f"init_lora_weights={start}")
    if others:
        raise InputError(
            f"The adapter in {name} uses {listing(others)}, which cilkit cannot apply. {MERGE_IT}"
        )


@dataclass(frozen=True)
class Adapter:
    """Its tensors have the names of today's network."""

    name: str
    settings: dict[str, Any]
    whole: dict[str, Tensor]  # those that replace the network's own, such as a head or biases
    factors: dict[str, Tensor]
    trained_as: dict[str, str]  # each adapted layer's name in the adapter's own settings

    @classmethod
    def for_network(
        cls, name: str, settings: dict[str, Any], tensors: dict[str, Tensor], network: Any
    ) -> "Adapter":
        saved = {_WRAPPERS.sub("", key): tensor for key, tensor in tensors.items()}
        todays = _names_today([re.sub(r"\.lora_.*", ".weight", key) for key in saved], network)
        whole, factors, trained_as, homeless = {}, {}, {}, []
        for (key, tensor), today in zip(saved.items(), todays, strict=True):
            old_layer, is_factor, part = key.partition(".lora_")
            if today and is_factor:
                layer = today.removesuffix(".weight")
                factors[f"base_model.model.{layer}.lora_{part}"] = tensor
                trained_as[layer] = old_layer
            elif today:
                whole[today] = tensor
            elif not _SPARE_COPY.search(key):
                homeless.append(key)
        if homeless:
            raise _misfit(name, f"the base has no place for {listing(homeless, 3)}")
        for module in settings.get("modules_to_save") or ():
            is_in_base = any(f"{module}." in key for key in network.state_dict())
            if is_in_base and not any(f"{module}." in key for key in whole):
                raise _misfit(name, f"it lacks the weights of {module!r}")
        return cls(name, settings, whole, factors, trained_as)

    def merged_into(self, network: Any) -> Any:
        try:
            network.load_state_dict(self.whole, strict=False)
            if not self.factors:
                return network
            adapted = peft.get_peft_model(network, self._config())
            missing, left_over = peft.set_peft_model_state_dict(adapted, self.factors)
            if unmatched := [key for key in (*missing, *left_over) if ".lora_" in key]:
                raise _misfit(self.name, f"it lacks or has no use for {listing(unmatched, 3)}")
            return adapted.eval().merge_and_unload(safe_merge=True)
        except (RuntimeError, ValueError) as error:
            raise _misfit(self.name, " ".join(str(error).split()[:40]).rstrip(".")) from error

    def _config(self) -> Any:
        start = self.settings.get("init_lora_weights")
        return peft.LoraConfig(
            target_modules="|".join(map(re.escape, self.trained_as)),
            rank_pattern=self._by_layer("r", "rank_pattern"),
            alpha_pattern=self._by_layer("lora_alpha", "alpha_pattern"),
            init_lora_weights=start if start in _REPEATED_STARTS else True,
            **{key: bool(self.settings.get(key)) for key in _PASSED_ON},
        )

    def _by_layer(self, key: str, exceptions_key: str) -> dict[str, Any]:
        usual = self.settings.get(key, getattr(peft.LoraConfig, key))
        exceptions = self.settings.get(exceptions_key) or {}
        return {
            f"^{re.escape(layer)}": exceptions.get(get_pattern_key(exceptions, old_name), usual)
            for layer, old_name in self.trained_as.items()
        }


def _names_today(names: list[str], network: Any) -> list[str | None]:
    """The network's name for each weight, which may be of its bare model or of its classifier."""
    known = network.state_dict()
    rules = [r for r in get_model_conversion_mapping(network) if isinstance(r, WeightRenaming)]
    prefix = f"{network.base_model_prefix}."

    def today(name: str) -> str | None:
        forms = [name, prefix + name, name.removeprefix(prefix)]
        renamed = [rename_source_key(form, rules, [])[0] for form in forms]
        return next((form for form in (*forms, *renamed) if form in known), None)

    return [today(name) for name in names]


def _misfit(name: str, cause: str) -> InputError:
    return InputError(
        f"The adapter in {name} cannot be applied to its base: {cause}. Check that it is the base "
        f"that it was trained on. {MERGE_IT}"
    )
