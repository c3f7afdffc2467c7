package tokenizer

// A byte-level vocabulary spells each byte as a printable character. Text is never converted to that
// alphabet: the vocabulary is converted from it, once.
var byteToChar, charToByte = byteAlphabet()

func byteAlphabet() (chars [256]rune, bytes map[rune]byte) {
	bytes = make(map[rune]byte, len(chars))
	spare := rune(len(chars))
	for b := range chars {
		chars[b] = rune(b)
		if b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			chars[b] = spare
			spare++
		}
		bytes[chars[b]] = byte(b)
	}
	return chars, bytes
}

// byBytes keys a byte-level vocabulary by the text that its tokens stand for.
func byBytes(vocab vocabulary) vocabulary {
	converted := make(vocabulary, len(vocab))
	var text []byte
tokens:
	for token, id := range vocab {
		text = text[:0]
		for _, char := range token {
			b, ok := charToByte[char]
			if !ok {
				continue tokens // no word can spell it
			}
			text = append(text, b)
		}
		converted[string(text)] = id
	}
	return converted
}
