package sim

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
)

const cachedField = "usage.prompt_tokens_details.cached_tokens"

func TestAdaptersAndSaltsSplitTheCache(t *testing.T) {
	c := start(t, Config{Instant: true, Models: []string{"base", "alias"}, Adapters: []string{"lora"}})
	ask := func(model, salt, cached string) string {
		t.Helper()
		return c.post(completionsPath, `{"model":%q,"cache_salt":%q,"prompt":%q}`, model, salt, strings.Repeat(" word", 40)).
			expect(t, http.StatusOK, cachedField, cached).field("choices.0.text")
	}
	text := ask("base", "", "0")
	equal(t, "alias's text", ask("alias", "", "32"), text)
	equal(t, "salted text", ask("base", "lora", "0"), text)
	ask("base", "lora", "32")
	equal(t, "adapter's text is the base's", ask("lora", "", "0") == text, false)
	ask("lora", "", "32")
}

func TestNothingIsSharedPastADifferentImage(t *testing.T) {
	c := start(t, Config{Instant: true, BlockSize: 1})
	ask := func(image string) reply {
		return c.post(chatPath, `{"messages":[{"role":"user","content":[{"text":"see"},{"image_url":{"url":%q}},{"text":"what is it"}]}]}`, image)
	}
	all, _ := strconv.Atoi(ask("data:,a").field("usage.prompt_tokens"))
	ask("data:,a").expect(t, http.StatusOK, cachedField, strconv.Itoa(all-1))
	ask("data:,b").expect(t, http.StatusOK, cachedField, strconv.Itoa(len(vocabulary().encode(turnStart+"user\nsee\n"))))
}

func TestTheNextTurnReusesTheReplyToo(t *testing.T) {
	c := start(t, Config{Instant: true, BlockSize: 1})
	first := c.post(chatPath, `{%s}`, hello).expect(t, http.StatusOK, "choices.0.finish_reason", "stop")
	total, _ := strconv.Atoi(first.field("usage.total_tokens"))
	c.post(chatPath, `{"messages":[{"role":"user","content":"hello"},%s,{"role":"user","content":"more"}]}`, first.field("choices.0.message")).
		expect(t, http.StatusOK, cachedField, strconv.Itoa(total-1)) // the last token was never fed back
}
