apiVersion: v2
name: warmgate
description: Clustered routers that send each LLM request to the replica whose KV cache is already warm
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
keywords: [llm, inference, router, vllm, sglang, tensorrt-llm]
