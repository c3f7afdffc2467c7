package prompt

import (
	"slices"
	"strconv"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/openai"
)

// translatable is false for the fields that some models' renderers put in the prompt,
// and that vLLM's tokenize route has no way to be told.
func (r *request) translatable() bool {
	choosesTool := r.tools.given() && r.toolChoice.given() && !r.toolChoice.is("auto")
	return !choosesTool && (!r.responseFormat.given() || r.responseFormat.field("type").is("text"))
}

// translate restates a chat for vLLM's tokenize route, doing what only its chat route would do.
func translate(question object, r *request) object {
	messages := raw("[")
	for _, message := range r.messages {
		if len(messages) > 1 {
			messages = append(messages, ',')
		}
		if old := message.field("reasoning_content"); old.given() && !message.field("reasoning").given() {
			message = object(nil).withMembers(message, "reasoning", "reasoning_content").with("reasoning", old).close()
		}
		messages = append(messages, message...)
	}
	return question.
		with("messages", append(messages, ']')).
		with("tools", r.tools).
		with("add_generation_prompt", r.addGenerationPrompt).
		with("continue_final_message", r.continueLast).
		with("add_special_tokens", r.addSpecialTokens).
		with("chat_template_kwargs", r.templateArguments(inference.VLLM))
}

// templateArguments returns chat_template_kwargs with the fields that an engine adds to it.
// Of two members with one name, the last counts.
func (r *request) templateArguments(kind inference.Engine) raw {
	var arguments object
	if none := r.reasoningEffort.is("none"); none && kind == inference.SGLang || r.reasoningEffort.given() && kind == inference.VLLM {
		arguments = arguments.with("enable_thinking", strconv.AppendBool(nil, !none))
	}
	arguments = arguments.withMembers(r.arguments).with("documents", r.documents).with("reasoning_effort", r.reasoningEffort)
	if arguments == nil {
		return nil
	}
	return arguments.close()
}

// object is a JSON object that is being written.
type object []byte

// with adds a member, unless its value is missing or null. The key is already escaped.
func (o object) with(key string, value raw) object {
	if !value.given() {
		return o
	}
	return o.append(key, value)
}

// withMembers adds the members of another object, apart from those named.
func (o object) withMembers(other raw, except ...string) object {
	for key, value := range openai.Members(other) {
		if !slices.Contains(except, string(key)) {
			o = o.append(string(key), value)
		}
	}
	return o
}

func (o object) append(key string, value raw) object {
	opening := `,"`
	if len(o) == 0 {
		opening = `{"`
	}
	o = append(append(o, opening...), key...)
	return append(append(o, `":`...), value...)
}

// close ends an object that has at least one member.
func (o object) close() raw { return raw(append(o, '}')) }
