"""Uses the stand-in through the official SDK, which validates every reply against its own types."""

import json
import sys
import time

import anthropic

client = anthropic.Anthropic(max_retries=2, _strict_response_validation=True)
with open(sys.argv[1]) as file:
    request = json.load(file)


def about(answer):
    return request | {"messages": [{"role": "user", "content": json.dumps({"answer": answer})}]}


def gist(message):
    texts = [json.loads(block.text)["label"] for block in message.content if block.type == "text"]
    return [message.stop_reason, [block.type for block in message.content], texts]


def error_of(call):
    try:
        call()
    except anthropic.APIStatusError as error:
        return [type(error).__name__, error.status_code, error.body["error"]["type"]]


found = {answer: gist(client.messages.create(**about(answer))) for answer in sys.argv[2:]}

batches = client.messages.batches
asked = {"a": "confabulated", "b": "errored", "c": "expired"}
made = batches.create(requests=[{"custom_id": id, "params": about(a)} for id, a in asked.items()])
later = batches.create(requests=[{"custom_id": "d", "params": about("refused")}])
found["new"] = [made.processing_status, made.request_counts.processing, made.results_url]
while (batch := batches.retrieve(made.id)).processing_status != "ended":
    time.sleep(0.01)
results = {line.custom_id: line.result for line in batches.results(made.id)}
found["ended"] = [
    batch.request_counts.succeeded,
    gist(results["a"].message),
    results["b"].error.error.type,
    results["c"].type,
]
found["listed"] = [batch.id for batch in batches.list(limit=1)] == [later.id, made.id]
found["errors"] = [
    error_of(lambda: client.messages.create(**request, extra_body={"temperature": 0})),
    error_of(lambda: batches.create(requests=[{"custom_id": "a/b", "params": request}])),
    error_of(lambda: batches.retrieve("msgbatch_9")),
    error_of(lambda: anthropic.Anthropic(api_key="other").messages.create(**request)),
]
print(json.dumps(found))
