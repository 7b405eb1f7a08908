"""For each family: a small model with random weights, and what transformers alone makes of a candidate."""

import json
import string

import torch
import torch.nn.functional as F
import transformers
from tokenizers import AddedToken, Tokenizer

from iris_ray.models.decoder import random_qwen
from iris_ray.models.decoder.prompts import LETTERS
from iris_ray.models.hybrid.lexical import lexical_vector

TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = {**TOWER, "image_size": 32, "patch_size": 16}
OPTION = "Option for choice: "


def byte_tokenizer():
    return random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.float32, layers=1)[1]


def shaken(model):
    """No norm or bias is left at a neutral 0 or 1, which would hide a forward pass that ignored it."""
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter) * (parameter.ndim == 1)
    return model


class Siglip:
    folder_name = "small-siglip"

    def save(self, folder):
        text = {**TOWER, "vocab_size": 272, "bos_token_id": None, "eos_token_id": None}
        torch.manual_seed(0)
        model = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=VISION))
        model.logit_scale.data.fill_(2.0)
        model.save_pretrained(folder)
        byte_tokenizer().save_pretrained(folder)
        (folder / "preprocessor_config.json").write_text(json.dumps({"resample": 3}))

    def text_vector(self, folder, text):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        ids = tokenizer(text + tokenizer.eos_token, padding="max_length", max_length=64, return_tensors="pt").input_ids
        return F.normalize(transformers.AutoModel.from_pretrained(folder).get_text_features(ids).pooler_output)[0]

    def picture_vector(self, folder, image):
        pixels = self.processor()(image, return_tensors="pt").pixel_values
        return F.normalize(transformers.AutoModel.from_pretrained(folder).get_image_features(pixels).pooler_output)[0]

    def processor(self):
        return transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32})


class Clip(Siglip):
    folder_name = "small-clip"

    def save(self, folder):
        (tokenizer := byte_tokenizer()).bos_token = "<|im_start|>"
        ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
        text, vision = {**TOWER, "vocab_size": 272, **ids}, {**VISION, "hidden_size": 48, "num_hidden_layers": 4}
        torch.manual_seed(0)
        config = transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=24)
        for part in (shaken(transformers.CLIPModel(config)), tokenizer, self.processor()):
            part.save_pretrained(folder)

    def text_vector(self, folder, text):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        ids = tokenizer(tokenizer.bos_token + text + tokenizer.eos_token, return_tensors="pt").input_ids
        return F.normalize(transformers.AutoModel.from_pretrained(folder).get_text_features(ids).pooler_output)[0]

    def processor(self):
        return transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32})


class Qwen:
    folder_name = "small-qwen"

    def save(self, folder):
        for part in random_qwen("qwen3.5-tiny", device="cpu", dtype=torch.float32):
            part.save_pretrained(folder)

    def text_vector(self, folder, text):
        return self.last_state(folder, text)

    def picture_vector(self, folder, image):
        size = {"shortest_edge": 65_536, "longest_edge": 200_704}
        processor = transformers.Qwen2VLImageProcessorPil(
            size=size, patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3
        )
        inputs = processor(image, return_tensors="pt")
        text = f"<|vision_start|>{'<|image_pad|>' * (len(inputs.pixel_values) // 4)}<|vision_end|>"
        return self.last_state(folder, text, **inputs)

    def last_state(self, folder, text, **pixels):
        ids = transformers.AutoTokenizer.from_pretrained(folder)(OPTION + text, return_tensors="pt").input_ids
        model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
        if "image_grid_thw" in pixels:
            pixels["mm_token_type_ids"] = (ids == model.config.image_token_id).int()
        return model.model(input_ids=ids, **pixels).last_hidden_state[0, -1]


class SmolVlm(Qwen):
    folder_name = "small-smolvlm"

    def save(self, folder, layers=2, tile=32):
        # A verdict and a letter slot are read from an answer's first token, so that must hold more than the space.
        described = json.loads(byte_tokenizer().backend_tokenizer.to_str())
        described["model"]["vocab"] |= {each["content"]: each["id"] for each in described["added_tokens"]}
        described["model"]["vocab"] |= {f"Ġ{letter}": id for id, letter in enumerate(LETTERS, 265)}
        described["model"]["merges"] = [["Ġ", letter] for letter in LETTERS]
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(described)))
        controls = ("<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>")
        tokenizer.add_tokens([AddedToken(each, special=True) for each in controls])
        text = {**TOWER, "model_type": "llama", "vocab_size": 324, "pad_token_id": 0, "max_position_embeddings": 8192}
        config = transformers.Idefics3Config(
            text_config={**text, "initializer_range": 0.2, "num_hidden_layers": layers},
            vision_config={**VISION, "initializer_range": 0.2, "image_size": tile},
            image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
            pad_token_id=0,
        )
        torch.manual_seed(0)
        for part in (shaken(transformers.Idefics3ForConditionalGeneration(config)), tokenizer):
            part.save_pretrained(folder)

    def picture_vector(self, folder, image):
        processor = transformers.Idefics3ImageProcessorPil(
            do_image_splitting=False, size={"longest_edge": 2048}, max_image_size={"longest_edge": 32}
        )
        text = "<fake_token_around_image><global-img><image><fake_token_around_image>"
        return self.last_state(folder, text, **processor(image, return_tensors="pt"))


class Hybrid(Siglip):
    folder_name = "small-hybrid"

    def save(self, folder):
        letters = string.ascii_lowercase + string.digits + string.punctuation
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{each}" for each in letters)]
        tokenizer = transformers.BertTokenizer(vocab={word: id for id, word in enumerate(words)})
        config = transformers.BertConfig(**TOWER, vocab_size=len(words), num_labels=1, initializer_range=0.2)
        super().save(folder / "pictures")
        for role, kind in ("encoder", transformers.BertModel), ("reranker", transformers.BertForSequenceClassification):
            for part in (shaken(kind(config)), tokenizer):
                part.save_pretrained(folder / role)
        parts = {role: {"id": str(folder / role)} for role in ("encoder", "reranker", "pictures")}
        (folder / "config.json").write_text(json.dumps({"model_type": "hybrid", "parts": parts}))

    def text_vector(self, folder, text):
        inputs = transformers.AutoTokenizer.from_pretrained(folder / "encoder")(text, return_tensors="pt")
        line = transformers.AutoModel.from_pretrained(folder / "encoder")(**inputs).last_hidden_state[0].mean(dim=0)
        lexical, caption = torch.from_numpy(lexical_vector(text)), super().text_vector(folder / "pictures", text)
        return torch.cat([F.normalize(line, dim=0), torch.zeros(10), lexical, torch.zeros(32), caption])

    def picture_vector(self, folder, image):
        picture = super().picture_vector(folder / "pictures", image)
        return torch.cat([torch.zeros(32 + 10 + 512), picture, picture])


FAMILIES = {"siglip": Siglip(), "clip": Clip(), "hybrid": Hybrid(), "qwen3_5": Qwen(), "idefics3": SmolVlm()}
