use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{qwen2, qwen3};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_study::job::{Answer, Ask, Finish, SlotRead};

use super::*;
use crate::Engine;
use crate::testing::{Tiny, VOCABULARY, roles};

fn alone<T: TryFrom<Reply, Error = std::io::Error>>(
    engine: &Engine,
    lora: Option<&Lora>,
    request: Request,
) -> T {
    engine.run(lora, &roles(), &[request], &mut |_| ()).unwrap().remove(0).try_into().unwrap()
}

/// Few distinct ids, so that prompts share prefixes of every length.
fn ids(rng: &mut ChaCha8Rng, most: usize) -> Vec<u32> {
    (0..rng.random_range(1..most))
        .map(|_| if rng.random_bool(0.9) { 9 } else { rng.random_range(5..VOCABULARY) })
        .collect()
}

#[test]
fn reads_match_the_stock_models_with_the_adapter_merged_in() -> Result<()> {
    for model_type in ["qwen2", "qwen3"] {
        let tiny = Tiny::new(model_type);
        let (adapter, mut tensors) = (tiny.adapter(), tiny.tensors.clone());
        for (module, factors) in &adapter.factors {
            let weight = tensors.get_mut(&format!("{module}.weight")).unwrap();
            *weight = (&*weight + (factors.b.matmul(&factors.a)? * factors.scale)?)?;
        }
        let weights = VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu);
        let prompt: Vec<u32> = (0..50).map(|i| i * 7 % VOCABULARY).collect();
        let input = Tensor::new(&prompt[..], &Device::Cpu)?.unsqueeze(0)?;
        let logits = match model_type {
            "qwen2" => {
                qwen2::ModelForCausalLM::new(&serde_json::from_value(tiny.config)?, weights)?
                    .forward(&input, 0)
            }
            _ => qwen3::ModelForCausalLM::new(&serde_json::from_value(tiny.config)?, weights)?
                .forward(&input, 0),
        };
        let z = logits?.flatten_all()?.to_vec1::<f32>()?;
        let read: SlotRead = alone(
            &tiny.engine,
            Some(&tiny.engine.prepare(&adapter)?),
            Request::Read { ids: prompt },
        );
        let log_z = z.iter().map(|z| z.exp()).sum::<f32>().ln();
        for (ours, stock) in [
            (read.z_markers[0], z[3]),
            (read.z_markers[1], z[4]),
            (read.z_eos, z[1]),
            (read.log_z, log_z),
        ] {
            assert!((ours - stock).abs() < 1e-4, "{model_type}: {ours} against {stock}");
        }
    }
    Ok(())
}

#[test]
fn a_request_gets_the_same_bits_alone_and_in_any_batch() -> Result<()> {
    let mut tiny = Tiny::new("qwen3");
    let (lora, mut rng) = (tiny.engine.prepare(&tiny.adapter())?, ChaCha8Rng::seed_from_u64(5));
    let requests: Vec<Request> = (0..120)
        .map(|index| {
            let (prompt, more) = (ids(&mut rng, 40), ids(&mut rng, 20));
            match index % 4 {
                0 => Request::Read { ids: prompt },
                1 => Request::Score { prompt, completion: more },
                2 => Request::Activations { prompt, layers: vec![1, 0] },
                _ => Request::Answer(Ask { prompt, cap: 30, fixed: Some(more), ..Ask::default() }),
            }
        })
        .collect();
    let singly = requests
        .chunks(1)
        .map(|request| tiny.engine.run(Some(&lora), &roles(), request, &mut |_| ()));
    let singly = singly.collect::<Result<Vec<_>>>()?.concat();
    for [rows, tokens, head_rows] in [[256, 512, 128], [3, 512, 2], [50, 7, 128], [1, 1, 1]] {
        tiny.engine.limits = Limits { rows, tokens, head_rows };
        assert_eq!(tiny.engine.run(Some(&lora), &roles(), &requests, &mut |_| ())?, singly);
    }
    Ok(())
}

#[test]
fn an_answer_is_what_reading_one_token_at_a_time_gives() {
    let (engine, mut rng) = (Tiny::new("llama").engine, ChaCha8Rng::seed_from_u64(6));
    let (mut finishes, mut emitted) = (Vec::new(), 0);
    for case in 0..80 {
        let prompt: Vec<u32> = (0..6).map(|_| rng.random_range(5..VOCABULARY)).collect();
        let read = |answer: &[u32]| {
            alone::<SlotRead>(&engine, None, Request::Read { ids: [&prompt, answer].concat() })
        };
        let (cap, marker_run) = (12, (case % 2 == 0).then_some(1));
        let mut ids: Vec<u32> = Vec::new();
        let finish = loop {
            match read(&ids).argmax {
                0 | 1 => break Finish::Stop,
                _ if ids.len() == cap => break Finish::Cap,
                _ if marker_run.is_some() && matches!(ids.last(), Some(3 | 4)) => {
                    break Finish::MarkerRun;
                }
                next => ids.push(next),
            }
        };
        let slot = ids.iter().position(|id| [3, 4].contains(id)).unwrap_or(ids.len());
        // The same answer, a part of it, or one that parts from it.
        let fixed =
            [ids[..slot].to_vec(), ids[..slot / 2].to_vec(), [&ids[..slot / 2], &[7, 8]].concat()]
                [case % 3]
                .clone();
        let expected =
            Answer { read: read(&ids[..slot]), fixed_read: Some(read(&fixed)), ids, finish, slot };
        let ask = Ask { prompt: prompt.clone(), cap, marker_run, fixed: Some(fixed), seed: None };
        assert_eq!(alone::<Answer>(&engine, None, Request::Answer(ask)), expected);
        finishes.push(finish);
        emitted += usize::from(expected.emitted());
    }
    assert!(
        [Finish::Stop, Finish::Cap, Finish::MarkerRun]
            .iter()
            .all(|finish| finishes.contains(finish))
    );
    assert!((1..80).contains(&emitted));
}

#[test]
fn a_shared_prefix_is_computed_once_even_when_pages_are_scarce() -> Result<()> {
    let (engine, roles) = (Tiny::new("llama").engine, roles());
    let requests: Vec<Request> = (5..25)
        .map(|last| Request::Read { ids: [vec![9; 37], vec![last, last]].concat() })
        .collect();
    let sequences = requests.iter().map(|request| Sequence::new(request, &roles, engine.config()));
    let mut scheduler = Scheduler::new(sequences.collect::<Result<_>>()?, engine.limits);
    let (mut kernels, mut computed) = (kernels::cached(&engine.decoder, 8)?, 0);
    while let Some(step) = scheduler.next_step(8) {
        assert!(step.batch.pages() <= 8);
        computed += step.batch.tokens.len();
        run_step(
            &engine.decoder,
            None,
            &mut *kernels,
            step,
            engine.limits,
            &mut scheduler.sequences,
        )?;
        scheduler.retire();
    }
    assert_eq!(computed, 37 + 20 * 2);
    Ok(())
}
