import logging
import platform
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from conftest import GPT2
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import ARCHITECTURES, tiny
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers.activations import NewGELUActivation

import icl
from icl.engines import head, kernels, local, precision, sparse
from icl.engines import tree as tree_engine
from icl.engines.checked import CheckedScorer
from icl.engines.passes import PathCache, passes_over
from icl.engines.tree import TreeScorer
from icl.engines.trie import Branches, TokenTree
from icl.models.checkpoint import Checkpoint
from icl.models.loading import load_model
from icl.models.names import Source
from icl.models.options import RunOptions
from icl.scoring import PlainScorer, Request

ON_THE_TREE = {"gpt2", "gptj", "xglm", "opt", "llama", "qwen2", "qwen3", "gemma2", "granite", "cohere", "qwen3_moe"}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
ids = st.lists(st.integers(2, 4), min_size=1, max_size=6).map(tuple)  # few tokens, so that requests share much


@st.composite
def request_lists(draw):
    trunk = tuple(draw(st.lists(st.integers(2, 63), max_size=30)))
    return [Request(trunk + c, t) for c, t in draw(st.lists(st.tuples(ids, ids), min_size=1, max_size=10))]


@st.composite
def batch_lists(draw):
    """Some begin as others do, like the batches of one cell, or cells that differ in k."""
    opening = (5, 6, 7, 8, 9, 10, 11, 12)
    batches = draw(st.lists(st.tuples(st.integers(0, 8), request_lists()), min_size=1, max_size=3))
    return [[Request(opening[:n] + context, target) for context, target in batch] for n, batch in batches]


def cell_like(length, seed=0):
    random = np.random.RandomState(seed)

    def some(n):
        return tuple(random.randint(2, 64, n).tolist())

    trunk = some(length - 8)
    return [Request(trunk + item, some(n)) for item in (some(5), some(3), some(4)) for n in (1, 3)]


def assert_same(found, expected, requests, tolerance=1e-4):
    assert (np.abs(np.subtract(found, expected)) / [len(r.target) for r in requests]).max() <= tolerance


@pytest.fixture(scope="module")
def gpt2():
    return tiny("gpt2")


@pytest.fixture
def like_a_gpu(monkeypatch):
    """The CPU takes a GPU's way, at a smaller size: passes of many rows, from several batches."""
    monkeypatch.setitem(tree_engine.SIZES, "cpu", tree_engine.Sizes(chunk=512, row=32, logits=2**22))
    monkeypatch.setattr(sparse, "suits", lambda model: False)
    monkeypatch.setattr(local, "_loaded", {})


@given(request_lists())
def test_the_tree_holds_each_beginning_once(requests):
    tree = TokenTree.of(requests)
    inputs = [(r.context + r.target)[:-1] for r in requests]
    paths = [tuple(tree.token[: b + 1][tree.end[: b + 1] > b].tolist()) for b in range(len(tree.token))]
    assert paths == sorted({ids[:n] for ids in inputs for n in range(1, len(ids) + 1)})


@pytest.mark.end_to_end
@given(
    first=request_lists(), second=request_lists(), chunk=st.integers(1, 40), block=st.integers(1, 20), data=st.data()
)
def test_tree_equals_plain_in_any_order_and_chunk_size(gpt2, first, second, chunk, block, data):
    with patch.object(kernels, "prefers_onednn", lambda: False):
        scorer = TreeScorer(gpt2, may_skip=data.draw(st.booleans()))
    scorer.chunk, scorer.block = chunk, block
    with (
        patch.object(sparse, "ROWS", data.draw(st.integers(1, 9))),
        patch.object(head, "SLICE", data.draw(st.sampled_from([3, 4, 63, 100]))),
    ):
        for requests in (first, second, first, data.draw(st.permutations(first)), first[:1]):  # A, B, then A again
            assert_same(scorer.score(requests), PlainScorer(gpt2).score(requests), requests)


@settings(max_examples=15)
@given(groups=st.lists(batch_lists(), min_size=1, max_size=3), chunk=st.integers(1, 80), row=st.integers(1, 12))
def test_batches_that_share_passes_of_many_rows_equal_plain(gpt2, groups, chunk, row):
    scorer = TreeScorer(gpt2, may_skip=False)
    scorer.chunk, scorer.row = chunk, row
    with patch.object(tree_engine, "BY_CHANCE", 0):
        started = [scorer.start([Branches.of(batch) for batch in group]) for group in groups]
    for group, pending in zip(groups, started, strict=True):
        requests = [request for batch in group for request in batch]
        assert_same(pending(), PlainScorer(gpt2).score(requests), requests)


def test_a_longer_pass_has_no_more_keys_for_each_token():
    tree = TokenTree.of([Request((*range(200), item), tuple(range(30))) for item in range(200)])
    [one] = passes_over(tree, cached=0, chunk=10_000, width=64)
    rows, keys = one.key_node.shape
    assert rows == 97 and keys <= 230 + 64 + 16 and keys % 16 == 0


def test_plain_scoring_is_the_models_own_loss(gpt2):
    ids = torch.tensor([[5, 6, 7, 8, 9]])
    loss = gpt2(ids, labels=torch.tensor([[-100, -100, 7, 8, 9]])).loss.item()
    assert PlainScorer(gpt2).score([Request((5, 6), (7, 8, 9))]) == pytest.approx([3 * loss], abs=1e-4)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_equals_plain_scoring(architecture, caplog, monkeypatch):
    model = tiny(architecture)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        scorer = CheckedScorer(model, architecture, 512)
        for requests in (cell_like(24), cell_like(300) + cell_like(12), cell_like(512)):
            assert_same(scorer.score(requests), PlainScorer(model).score(requests), requests)
    assert (scorer.trusted == 512) == (architecture in ON_THE_TREE)
    assert [w.category for w in caught] == ([] if architecture in ON_THE_TREE else [icl.IclWarning])
    assert "deprecat" not in caplog.text.lower()


@pytest.mark.parametrize("architecture", sorted(ON_THE_TREE))
def test_every_architecture_of_the_tree_takes_passes_of_many_rows(architecture, like_a_gpu):
    model, requests = tiny(architecture), cell_like(100) + cell_like(12)
    scorer = CheckedScorer(model, architecture, 512, fall_back=False)
    assert_same(scorer.score(requests), PlainScorer(model).score(requests), requests)


def test_the_tree_alone_would_be_wrong_past_a_sliding_window():
    model, requests = tiny("mistral"), cell_like(24)
    assert np.abs(np.subtract(TreeScorer(model).score(requests), PlainScorer(model).score(requests))).max() > 0.01
    with pytest.raises(icl.IclError, match="engine='auto'"):
        CheckedScorer(model, "mistral", 512, fall_back=False).score(requests)


def test_a_fault_of_long_prompts_is_found_though_no_setting_declares_it():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4, "factor": 4.0}
    model = tiny(
        "llama",
        max_position_embeddings=2048,
        rope_parameters=rope | {"original_max_position_embeddings": 400, "rope_theta": 1e4},
    )
    scorer = CheckedScorer(model, "llama", 2048)
    scorer.score(cell_like(200))
    requests = cell_like(450) + cell_like(100)
    with pytest.warns(icl.IclWarning, match="prompts of over 256 tokens"):
        assert_same(scorer.score(requests), PlainScorer(model).score(requests), requests)


def test_logits_exist_only_for_scored_positions_a_block_at_a_time():
    model, rows = tiny("gpt2", vocab_size=262_000), []
    requests = [Request((*range(100), i), tuple(range(20))) for i in range(5)]
    scorer = TreeScorer(model, may_skip=False)
    with model.lm_head.register_forward_hook(lambda layer, inputs, output: rows.append(output.shape[1])):
        found = scorer.score(requests)
    assert sum(rows) == 100 and max(rows) * 262_000 * 4 <= 32e6
    assert_same(found, PlainScorer(model).score(requests), requests)


@pytest.mark.parametrize("architecture", ["gptj", "gemma2", "granite", "cohere"])  # a bias, a cap and two scales
def test_slices_of_the_vocabulary_give_the_losses_of_the_whole(architecture, monkeypatch):
    monkeypatch.setattr(head, "SLICE", 10)
    model, hidden = tiny(architecture), 9 * torch.randn(4, 16, generator=torch.Generator().manual_seed(0))
    tokens = torch.arange(64)
    with torch.inference_mode():
        if model.lm_head.bias is not None:
            model.lm_head.bias.copy_(tokens / 10)
        found, expected = (way(model, hidden, tokens % 4, tokens) for way in (head.losses_by_slices, head.losses))
    assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_the_last_mlp_gets_only_scored_positions(architecture):
    model, requests, rows = tiny(architecture), cell_like(300), []
    scorer = CheckedScorer(model, architecture, 512)
    scorer.score(cell_like(300, seed=1))
    mlp = [module for name, module in model.named_modules() if name.endswith(".mlp")][-1]
    with next(mlp.children()).register_forward_hook(lambda layer, inputs, output: rows.append(output.shape[1])):
        scorer.score(requests)
    assert sum(rows) == len(set(TokenTree.of(requests).asked_at))


def test_a_model_that_our_attention_does_not_suit_keeps_the_tree(gpt2, monkeypatch):
    monkeypatch.setattr(sparse.Attention, "__call__", lambda self, query, *others: query.transpose(1, 2))
    scorer, requests = CheckedScorer(gpt2, "gpt2", 512, fall_back=False), cell_like(300)
    assert_same(scorer.score(requests), PlainScorer(gpt2).score(requests), requests)


@pytest.mark.parametrize("in_trunk", [0, 30, 40])
def test_attention_equals_the_stock_one_when_heads_share_their_keys(in_trunk, monkeypatch):
    monkeypatch.setattr(sparse, "ROWS", 7)
    tree = TokenTree.of([Request((*range(in_trunk + 5), item), (1, 2, 3, 4, 5)) for item in range(8)])
    node, slot = torch.arange(5, 45)[:, None], torch.arange(45)  # five nodes are in the cache
    mask = torch.where((slot <= node) & (node < torch.from_numpy(tree.end[:45])), 0.0, -torch.inf)
    generator = torch.Generator().manual_seed(0)
    query = torch.randn(1, 40, 6, 8, generator=generator).transpose(1, 2)
    key, value = torch.randn(2, 1, 2, 45, 8, generator=generator)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)
    torch.testing.assert_close(sparse.Attention(mask, in_trunk)(query, key, value, None), expected.transpose(1, 2))


@pytest.mark.end_to_end
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_one_layers_memory_is_reused_by_the_next():
    program = """
import resource
from icl.models.memory import keep_freed_memory
keep_freed_memory()
for layer in range(20):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [bytearray(2**24) for tensor in range(6)]
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    first, *later = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert np.median(later) < first / 10  # pages that the system had to supply


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize(("onednn", "packed_up_to"), [(True, 10**9), (True, 0), (False, 10**9)])
def test_either_library_gives_plain_scores(architecture, onednn, packed_up_to, monkeypatch):
    monkeypatch.setattr(kernels, "prefers_onednn", lambda: onednn)
    monkeypatch.setattr(kernels, "PACKED_UP_TO", packed_up_to)
    network, requests = tiny(architecture), cell_like(200)
    assert_same(TreeScorer(network).score(requests), PlainScorer(network).score(requests), requests)


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
def test_the_fused_gelu_is_gpt2s_own():
    x = torch.linspace(-30, 30, 6001)[:, None]
    expected = NewGELUActivation()(x.double()).float()
    torch.testing.assert_close(
        kernels.onednn_linear(x, torch.ones(1, 1), then_gelu=True), expected, atol=1e-6, rtol=1e-6
    )


@pytest.mark.skipif(not kernels.has_onednn(), reason="needs oneDNN")
@pytest.mark.parametrize("excess", [0, 1])
def test_only_a_small_model_gets_a_packed_copy(excess, monkeypatch):
    network = tiny("gpt2")
    monkeypatch.setattr(kernels, "prefers_onednn", lambda: True)
    monkeypatch.setattr(kernels, "PACKED_UP_TO", network.num_parameters() - excess)
    with kernels.kernels_for(network)():
        assert network.transformer.h[0].mlp.c_proj.forward.keywords["weight"].is_mkldnn == (not excess)


@pytest.mark.parametrize("packed_up_to", [10**9, 0])
def test_weights_keep_their_values_their_memory_and_their_file(model, packed_up_to, monkeypatch):
    monkeypatch.setattr(kernels, "PACKED_UP_TO", packed_up_to)
    monkeypatch.setattr(kernels, "prefers_onednn", kernels.has_onednn)
    file = Path(model, "model.safetensors")
    saved, loaded = file.read_bytes(), load_model(Checkpoint(Source(model)), RunOptions(device="cpu"))
    before = [(weight.data_ptr(), weight.detach().clone()) for weight in loaded.parameters()]
    TreeScorer(loaded), TreeScorer(loaded)
    for weight, (address, values) in zip(loaded.parameters(), before, strict=True):
        assert weight.data_ptr() == address and torch.equal(weight, values)
    assert file.read_bytes() == saved


@pytest.mark.parametrize("way", ["store", "like_a_gpu"])
def test_with_no_demonstrations_seeds_share_their_items_scores(model, monkeypatch, request, way):
    request.getfixturevalue(way)
    asked, start = [], CheckedScorer.start

    def watched(self, batches):
        asked.extend(tail for batch in batches for tail in batch.tails)
        return start(self, batches)

    monkeypatch.setattr(CheckedScorer, "start", watched)
    experiment = icl.Experiment(models=model, tasks="bundled-topic", variants="none", seeds=[1, 2, 3], items=[0, 1])
    scores = experiment.run()
    assert len(scores) == 3 * len(asked)
    assert scores.query("seed == 3")["nll"].tolist() == experiment.replace(seeds=3).run(fresh=True)["nll"].tolist()


def test_a_second_batch_does_not_run_the_demonstrations_again(gpt2):
    scorer, requests, lengths = TreeScorer(gpt2), cell_like(300), []
    scorer.score(requests[:4])
    with gpt2.transformer.wte.register_forward_hook(lambda layer, inputs, output: lengths.append(output.shape[1])):
        scorer.score(requests[4:])
    assert sum(lengths) < 10


def test_the_cache_is_no_larger_than_the_longest_prompt(gpt2):
    caches = []

    def note_cache(module, arguments, named):
        caches.extend(value for value in named.values() if isinstance(value, PathCache))

    with gpt2.register_forward_pre_hook(note_cache, with_kwargs=True):
        TreeScorer(gpt2).score([Request((2,) * 20 + (item,) * 30, (3,)) for item in range(3, 40)])
    assert {layer.keys.untyped_storage().nbytes() for layer in caches[-1].layers} == {50 * 16 * 4}


@pytest.fixture
def passes(monkeypatch):
    """The shape of each input that reaches a GPT-2."""
    shapes = []

    def note_shape(module, inputs):
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings > 50_000:
            shapes.append(inputs[0].shape)

    with torch.nn.modules.module.register_module_forward_pre_hook(note_shape):
        yield shapes


def test_a_larger_k_does_not_run_the_smaller_ones_demonstrations_again(model, passes):
    experiment = icl.Experiment(models=model, tasks="bundled-topic", methods="direct", variants="gold", n_eval=2)
    experiment = experiment.replace(seeds=[1, 2], ks=[4, 8])
    expected = experiment.run(fresh=True, engine="plain")
    experiment.run(fresh=True)  # loads and checks the model
    passes.clear()
    assert experiment.run(fresh=True)["nll"].tolist() == pytest.approx(expected["nll"].tolist(), abs=1e-4)
    both = sum(shape.numel() for shape in passes)
    passes.clear()
    for k in (8, 4):
        experiment.replace(ks=k).run(fresh=True)
    assert both < sum(shape.numel() for shape in passes) - 2 * 32


@pytest.mark.parametrize("selection", ["sampled", "nearest", lambda pool, text, k, rng: pool[len(text) % 5 :][:k]])
def test_small_cells_share_a_gpus_passes(model, like_a_gpu, passes, selection):
    selections = selection if isinstance(selection, str) else {"mine": selection}
    experiment = icl.Experiment(models=model, tasks="bundled-topic", selections=selections, variants="gold", ks=1)
    experiment = experiment.replace(seeds=range(6), n_eval=2, methods="direct")
    expected = experiment.run(fresh=True, engine="plain")
    experiment.run(fresh=True)  # loads and checks the model
    passes.clear()
    found = experiment.run(fresh=True)
    assert len(passes) <= 2
    assert found["nll"].tolist() == pytest.approx(expected["nll"].tolist(), abs=1e-4)


def test_a_gpu_has_its_next_work_before_a_batch_is_stored_and_a_cpu_stores_at_once(model, request):
    def batches_read_before_each_result():
        read = []
        batches = ((read.append(seed), cell_like(1024, seed)) for seed in range(3))
        engine = local.LocalScorer(checkpoint, RunOptions(device="cpu"))
        return [len(read) for _ in engine.score_batches(batches)]

    checkpoint = Checkpoint(Source(model))
    assert batches_read_before_each_result() == [1, 2, 3]
    request.getfixturevalue("like_a_gpu")
    assert batches_read_before_each_result() == [2, 3, 3]


ON_APPLE = "MPS backend out of memory (MPS allocated: 9.00 GiB, other allocations: 1.00 MiB, max allowed: 9.32 GiB)."


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError(ON_APPLE)])
def test_running_out_of_memory_halves_the_chunk(gpt2, error):
    def small_device(layer, inputs):
        if inputs[0].shape[1] > 40:
            raise error

    scorer, requests = TreeScorer(gpt2), cell_like(300)
    with gpt2.transformer.h[1].mlp.register_forward_pre_hook(small_device):
        found = scorer.score(requests)
    assert 20 < scorer.chunk <= 40
    assert_same(found, PlainScorer(gpt2).score(requests), requests)


class RunsOutOnce(TorchDispatchMode):
    """Of memory, at the operation with this number."""

    def __init__(self, number):
        super().__init__()
        self.left = number

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        self.left -= 1
        if self.left == -1:
            raise torch.OutOfMemoryError
        return operation(*arguments, **(named or {}))


def test_it_recovers_wherever_memory_runs_out(gpt2, like_a_gpu):
    requests = cell_like(60)
    expected = PlainScorer(gpt2).score(requests[2:])

    def second_batch(mode):
        scorer = TreeScorer(gpt2)
        scorer.score(requests[:2])  # leaves the demonstrations in the cache
        with mode:
            pending = scorer.start([Branches.of(requests[2:])])
        return pending()

    second_batch(counted := RunsOutOnce(-1))
    operations = -1 - counted.left
    for number in [*range(8), *range(8, operations, 15), operations - 1]:
        assert_same(second_batch(RunsOutOnce(number)), expected, requests[2:])


@pytest.mark.parametrize(("message", "raised"), [(ON_APPLE, icl.IclError), ("shape mismatch", RuntimeError)])
def test_a_model_that_never_fits_gets_advice_and_other_errors_pass(model, monkeypatch, message, raised):
    def fail(*arguments):
        raise RuntimeError(message)

    with (
        torch.nn.modules.module.register_module_forward_pre_hook(fail),
        pytest.raises(raised, match="bfloat16" if raised is icl.IclError else message),
    ):
        icl.Experiment(models=model, tasks="bundled-topic", seeds=1, n_eval=1).run()


def test_the_model_is_stock_again_after_scoring(gpt2):
    TreeScorer(gpt2).score(cell_like(20))
    assert not any("forward" in vars(module) or module._forward_pre_hooks for module in gpt2.modules())
    assert gpt2.config._attn_implementation == "sdpa"


def test_a_bfloat16_checkpoint_is_scored_in_float32(save_tiny, tmp_path):
    folder = save_tiny(tmp_path / "half", dtype=torch.bfloat16)
    assert load_model(Checkpoint(Source(folder)), RunOptions(device="cpu")).dtype == torch.float32


def far_from_zero(model):
    """Every logit is lowered by about 64, as GPT-2's are. That changes no probability."""
    with torch.no_grad():
        model.transformer.ln_f.weight[0], model.transformer.ln_f.bias[0] = 0, -64
        model.lm_head.weight[:, 0] = 1
    return model


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("engine", ["tree", "plain"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_the_output_layer_gives_float32_in_a_half_precision_model(tokenizer, tmp_path, engine, dtype, device):
    network = far_from_zero(tiny("gpt2", vocab_size=len(tokenizer)))
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    requests = [Request((1, 2), (token,)) for token in range(30)]
    options = RunOptions(device=device, dtype=dtype, engine=engine)
    found = local.LocalScorer(Checkpoint(Source(str(tmp_path))), options).score(requests)
    assert len(set(found)) == 30  # rounded logits would leave about ten values
    assert_same(found, PlainScorer(network).score(requests), requests, 0.1 if dtype == "bfloat16" else 0.01)


def test_the_output_layer_gives_float32_with_its_weights_offloaded(tmp_path):
    from accelerate import disk_offload

    network, ids = tiny("gptj").bfloat16(), torch.tensor([[1, 2, 3]])
    with torch.no_grad():
        network.lm_head.bias += torch.arange(64)
        hidden, layer = network.transformer(ids).last_hidden_state, network.lm_head
        expected = torch.nn.functional.linear(hidden.float(), layer.weight.float(), layer.bias.float())
        head.give_float32(disk_offload(network, tmp_path, execution_device="cpu"))
        torch.testing.assert_close(network(ids).logits, expected)


def torch_settings():
    backends = torch.backends
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
    return {
        "float32": [operation.fp32_precision for operation in operations],
        "autocast": torch.is_autocast_enabled("cpu"),
        "float16 sums": backends.cuda.matmul.allow_fp16_accumulation,
        "cuDNN attention": backends.cuda.cudnn_sdp_enabled(),
    }


LOWERINGS = {
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "allow_tf32": lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", True),
    "one operation": lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    "all operations": lambda: setattr(torch.backends, "fp32_precision", "tf32"),
    "float16 sums": lambda: setattr(torch.backends.cuda.matmul, "allow_fp16_accumulation", True),
}


@pytest.fixture
def settings_restored():
    with precision.pinned(torch.device("cpu")):
        torch.backends.cuda.matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"
        torch.backends.cuda.enable_cudnn_sdp(True)
        yield
        torch.backends.fp32_precision = "none"


@pytest.mark.filterwarnings("error::icl.IclWarning")
@pytest.mark.parametrize("engine", ["auto", "plain", "in memory"])
@pytest.mark.parametrize("lowering", LOWERINGS)
def test_precision_is_pinned_while_scoring_and_restored(model, tokenizer, engine, lowering, settings_restored):
    if engine == "in memory":
        model, engine = icl.Model(tiny("gpt2", vocab_size=len(tokenizer)), tokenizer), "auto"
    experiment = icl.Experiment(models=model, tasks="bundled-topic", variants="none", seeds=1, n_eval=1)
    LOWERINGS[lowering]()
    seen = []
    with (
        torch.autocast("cpu"),
        torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: seen.append(torch_settings())),
    ):
        before = torch_settings()
        experiment.run(engine=engine)
        assert torch_settings() == before
    exact = {"float32": ["ieee"] * 4, "autocast": False, "float16 sums": False, "cuDNN attention": False}
    assert seen and all(one == exact for one in seen)
    if lowering == "medium":
        assert torch.get_float32_matmul_precision() == "medium"
    if lowering == "all operations":
        torch.backends.fp32_precision = "ieee"
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"


class OnOneDevice(TorchDispatchMode):
    """A tensor on `meta` has no values, so reading one back raises. This also refuses what a GPU would refuse."""

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        tensors = [leaf for leaf in tree_leaves((arguments, named)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.is_meta or tensor.ndim}
        assert len(devices) <= 1, f"{operation} mixes devices"
        is_masked = "index" in str(operation) and any(tensor.dtype == torch.bool for tensor in tensors)
        assert not is_masked, f"{operation} must count its mask, and so waits for the device"
        return operation(*arguments, **(named or {}))


@pytest.mark.parametrize("architecture", ["gpt2", "gptj", "llama"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_neither_engine_mixes_devices_or_reads_back_within_a_pass(architecture, dtype):
    model = tiny(architecture, num_hidden_layers=1).to("meta", dtype)
    head.give_float32(model)
    scorer, requests = TreeScorer(model), cell_like(300)
    with precision.pinned(model.device), OnOneDevice():
        scorer.start([Branches.of(requests), Branches.of(cell_like(300, seed=1))], longest_chunk=400)  # many rows
        pending = scorer.start([Branches.of(cell_like(300, seed=1))])  # one row, after a cached trunk
        loss = PlainScorer(model).nll(requests[0])
    assert loss.is_meta and loss.dtype == torch.float32
    with pytest.raises(NotImplementedError, match="meta"):
        pending()


@pytest.mark.parametrize("fault", [lambda x: x * torch.ones(16), lambda x: x[x > 0], lambda x: x * x.max().item()])
def test_that_test_would_see_a_fault(fault):
    with pytest.raises((AssertionError, RuntimeError)), OnOneDevice():
        fault(torch.ones(16, device="meta"))


def test_a_soft_capped_model_is_loaded_with_its_cap(save_tiny, tmp_path):
    model = load_model(Checkpoint(Source(save_tiny(tmp_path / "g", "gemma2"))), RunOptions(device="cpu"))
    assert model.config._attn_implementation == "eager"


def test_a_model_spread_by_a_device_map(model, tmp_path):
    from accelerate import dispatch_model

    requests, whole = cell_like(300), load_model(Checkpoint(Source(model)), RunOptions(device="cpu", device_map="auto"))
    expected = PlainScorer(whole).score(requests)
    places = {name: "cpu" for name, _ in whole.transformer.named_children() if name != "h"} | {
        "h.0": "cpu",
        "h.1": "disk",
    }
    places = {f"transformer.{name}": place for name, place in places.items()} | {"lm_head": "cpu"}
    spread = dispatch_model(whole.cpu(), places, main_device="cpu", offload_dir=tmp_path)
    assert_same(CheckedScorer(spread, "spread", 1024, fall_back=False).score(requests), expected, requests)


@pytest.mark.end_to_end
@pytest.mark.parametrize("name", [GPT2, "HuggingFaceTB/SmolLM2-135M"])
def test_real_models_agree_with_plain_scoring(name):
    experiment = icl.Experiment(models=name, tasks="bundled-questions", variants="gold", ks=6, seeds=100, n_eval=2)
    tree, plain = (experiment.run(fresh=True, engine=engine, device="cpu") for engine in ("tree", "plain"))
    assert ((tree["nll"] - plain["nll"]).abs() / tree["target_tokens"]).max() <= 1e-4


@needs_gpu
@pytest.mark.parametrize("architecture", sorted(ON_THE_TREE))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15)])
def test_a_gpu_agrees_with_the_cpu(architecture, dtype, tolerance):
    model, requests = tiny(architecture), cell_like(300)
    expected = PlainScorer(model).score(requests)
    head.give_float32(model.to("cuda", dtype))
    scorer = CheckedScorer(model, architecture, 512, fall_back=False)
    with precision.pinned(model.device):
        assert_same(scorer.score(requests), expected, requests, tolerance)


@needs_gpu
def test_starting_a_group_never_waits_for_a_gpu():
    model = tiny("gpt2").to("cuda", torch.bfloat16)
    head.give_float32(model)
    scorer, requests = TreeScorer(model), [Request((*range(50), i // 60), (i % 60, 1)) for i in range(600)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        started = [scorer.start([Branches.of(requests)]) for _ in range(2)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    for pending in started:
        assert_same(pending(), PlainScorer(model).score(requests), requests, 0.15)
