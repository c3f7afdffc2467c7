package prompt

import (
	"strconv"

	"github.com/warmgate/warmgate/inference"
)

// translatable reports false if the request sets a field that some models put in the prompt, and that vLLM's
// tokenize route does not accept.
func (r *request) translatable() bool {
	choosesTool := r.tools.isSet() && r.toolChoice.isSet() && !r.toolChoice.is("auto")
	return !choosesTool && (!r.responseFormat.isSet() || r.responseFormat.field("type").is("text"))
}

// write adds the fields of a chat that was converted from another API.
func (r *request) write(payload object) object {
	return payload.
		with("messages", array(r.messages)).
		with("tools", r.tools).
		with("tool_choice", r.toolChoice).
		with("reasoning_effort", r.reasoningEffort).
		with("add_generation_prompt", r.addGenerationPrompt).
		with("continue_final_message", r.continueLast).
		with("chat_template_kwargs", r.arguments)
}

// translate rewrites a chat for vLLM's tokenize route, and makes the changes that only the chat route would make.
func translate(payload object, r *request) object {
	messages := raw("[")
	for _, element := range r.messages {
		message := raw(element)
		if len(messages) > 1 {
			messages = append(messages, ',')
		}
		if old := message.field("reasoning_content"); old.isSet() && !message.field("reasoning").isSet() {
			message = object(nil).withMembers(message, "reasoning", "reasoning_content").with("reasoning", old).close()
		}
		messages = append(messages, message...)
	}
	return payload.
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
	if r.reasoningEffort.isSet() && (kind == inference.VLLM || kind == inference.SGLang) {
		on := strconv.AppendBool(nil, !r.reasoningEffort.is("none"))
		arguments = arguments.with("enable_thinking", on)
		if kind == inference.SGLang {
			arguments = arguments.with("thinking", on)
		}
	}
	arguments = arguments.withMembers(r.arguments).with("documents", r.documents).with("reasoning_effort", r.reasoningEffort)
	if arguments == nil {
		return nil
	}
	return arguments.close()
}
