import pytest
import torch
from tiny_models import tiny
from transformers import AutoConfig, AutoModelForCausalLM

import icl


@pytest.fixture
def network(tokenizer):
    return tiny("gpt2", vocab_size=len(tokenizer), max_position_embeddings=1024)


def experiment_on(network, tokenizer, name="mine"):
    mine = icl.Model(network, tokenizer, name=name)
    return icl.Experiment(models=mine, tasks="bundled-sentiment", variants="gold", ks=2, seeds=1, n_eval=2)


def by_definition(network, experiment):
    losses = []
    for row in experiment.prompts().itertuples():
        ids, n = torch.tensor(row.ids), row.target_tokens
        with torch.no_grad():
            losses.append(float(torch.nn.functional.cross_entropy(network(ids[None]).logits[0, -n - 1 : -1], ids[-n:])))
    return losses


def test_each_run_scores_the_model_as_it_stands_and_stores_nothing(network, tokenizer, store):
    experiment, seen = experiment_on(network, tokenizer), set()

    def check():
        scores = experiment.run()
        found = (scores["nll"] / scores["target_tokens"]).tolist()
        assert found == pytest.approx(by_definition(network, experiment), abs=1e-4)
        seen.add(round(sum(found), 2))

    check()
    hook = network.transformer.h[1].attn.c_proj.register_forward_pre_hook(lambda module, given: given[0].roll(1, -1))
    check()
    hook.remove()
    network.lm_head.register_forward_hook(lambda module, given, logits: 2 * logits)
    check()
    network.transformer.h[0].mlp.c_fc.weight.data *= 3
    check()
    assert len(seen) == 4 and not store.exists()


def test_its_mode_weights_and_hooks_are_as_before(network, tokenizer):
    experiment = experiment_on(network, tokenizer)
    expected = experiment.run()
    network.train().transformer.h[0].eval()

    def state():
        modules = [(one.training, type(one), *one._forward_hooks, *vars(one)) for one in network.modules()]
        return modules, [(one.data_ptr(), one.requires_grad, one.sum().item()) for one in network.parameters()]

    before = state()
    assert experiment.run().equals(expected) and state() == before  # so dropout was off
    network(torch.tensor([[1, 2]]), labels=torch.tensor([[1, 2]])).loss.backward()  # and it can still be trained


def test_it_is_never_taken_for_the_published_model_of_its_name(network, tokenizer, data):
    published = icl.Experiment(tasks="superglue-copa", variants="none", methods="channel", seeds=100, n_eval=2)
    mine = published.replace(models=icl.Model(network, tokenizer, name=published.models[0]))
    assert (mine.run()["nll"] != published.run()["nll"]).all()
    with pytest.raises(icl.IclError, match="Two different models are both named"):
        icl.run(published, mine)


def test_the_scores_give_its_own_dtype_and_a_peft_model_is_scored_with_its_adapter(network, tokenizer):
    from peft import LoraConfig, get_peft_model

    plain = experiment_on(network, tokenizer).run()
    lora = LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True, target_modules=["c_fc"])
    adapted = get_peft_model(network, lora).eval()
    experiment = experiment_on(adapted, tokenizer)
    scores = experiment.run()
    assert (scores["nll"] != plain["nll"]).all()
    found = (scores["nll"] / scores["target_tokens"]).tolist()
    assert found == pytest.approx(by_definition(adapted, experiment), abs=1e-4)
    adapted.to(torch.bfloat16)
    assert set(experiment.run()["dtype"]) == {"bfloat16"}


def test_what_cannot_be_scored_is_refused(network, tokenizer):
    with pytest.raises(icl.IclError, match="a loaded model and then its tokenizer"):
        icl.Model("openai-community/gpt2", tokenizer)
    with pytest.raises(icl.IclError, match="could miss a hook"):
        experiment_on(network, tokenizer).run(engine="tree")
    with pytest.raises(icl.IclError, match="only 64 embeddings"):
        experiment_on(tiny("gpt2"), tokenizer).run()
    with pytest.raises(icl.IclError, match="does not predict text"):
        experiment_on(network.transformer, tokenizer).run()
    with pytest.raises(icl.IclError, match="in its own dtype"):
        experiment_on(network, tokenizer).run(dtype="float16")
    bert = AutoConfig.for_model("bert", hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    with pytest.raises(icl.IclError, match="masked model"):
        experiment_on(AutoModelForCausalLM.from_config(bert), tokenizer).run()
