package sim

import (
	"cmp"
	"strings"
)

// chatTemplate is render in Jinja; the two must change together. It names the developer role
// because vLLM rearranges the messages for a template that does not.
const chatTemplate = `{%- if tools -%}
  {{- '<|im_start|>tools\n' -}}
  {%- for tool in tools -%}
    {{- tool.function.name + ': ' + (tool.function.description or '') -}}
    {%- if tool.function.parameters -%}
      {{- ' ' + (tool.function.parameters | tojson) -}}
    {%- endif -%}
    {{- '\n' -}}
  {%- endfor -%}
  {{- '<|im_end|>\n' -}}
{%- endif -%}
{%- for message in messages -%}
  {{- '<|im_start|>' + ('system' if message.role == 'developer' else message.role) + '\n' -}}
  {%- if message.reasoning_content -%}
    {{- '<think>' + message.reasoning_content + '</think>' -}}
  {%- endif -%}
  {{- message.content or '' -}}
  {%- for call in message.tool_calls or [] -%}
    {{- '\ncall ' + call.function.name -}}
    {%- if call.function.arguments -%}
      {{- ' ' + (call.function.arguments | tojson) -}}
    {%- endif -%}
  {%- endfor -%}
  {{- '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}
  {{- '<|im_start|>assistant\n' -}}
  {%- if enable_thinking is defined and not enable_thinking -%}
    {{- '<think></think>' -}}
  {%- endif -%}
{%- endif -%}`

// What follows a role's name: in the exported template, and under Faults.OtherTemplate.
const (
	roleEnd      = "\n"
	otherRoleEnd = ":\n"
)

// render is the chat template: ChatML, with the tools listed in a turn of their own.
func (c conversation) render(afterRole string) string {
	var text strings.Builder
	if len(c.Tools) > 0 {
		text.WriteString(turnStart + "tools" + afterRole)
		for _, t := range c.Tools {
			f := t.Function
			text.WriteString(f.Name + ": " + f.Description + spacedObject(string(f.Parameters)) + "\n")
		}
		text.WriteString(turnEnd + "\n")
	}
	for _, m := range c.Messages {
		if m.Role == "developer" {
			m.Role = "system"
		}
		text.WriteString(turnStart + m.Role + afterRole)
		if reasoning := cmp.Or(m.Reasoning, m.OldReasoning); reasoning != "" && m.Role == "assistant" {
			text.WriteString(thinkStart + reasoning + thinkEnd)
		}
		text.WriteString(m.Content.text)
		for _, call := range m.ToolCalls {
			text.WriteString("\ncall " + call.Function.Name + spacedObject(call.Function.Arguments))
		}
		text.WriteString(turnEnd + "\n")
	}
	if c.AddGenerationPrompt == nil || *c.AddGenerationPrompt {
		text.WriteString(turnStart + "assistant" + afterRole)
		if thinking := c.Arguments.Thinking; thinking != nil && !*thinking {
			text.WriteString(thinkStart + thinkEnd)
		}
	}
	return text.String()
}

// spacedObject returns a space and the object, or nothing if source is not a JSON object with members.
func spacedObject(source string) string {
	if text, ok := pythonJSON(source); ok && text[0] == '{' && text != "{}" {
		return " " + text
	}
	return ""
}
