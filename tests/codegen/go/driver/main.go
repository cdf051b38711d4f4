// Answers the cases on standard input; tests/codegen/builders.rs describes them.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"generated/keys"
)

// A surrogate becomes the three bytes that it would have if UTF-8 allowed it.
func decode(word string) string {
	var text strings.Builder
	for _, digits := range strings.FieldsFunc(word, func(c rune) bool { return c == ',' }) {
		if code, _ := strconv.Atoi(digits); code >= 0xd800 && code < 0xe000 {
			text.Write([]byte{0xed, byte(0x80 | code>>6&0x3f), byte(0x80 | code&0x3f)})
		} else {
			text.WriteRune(rune(code))
		}
	}
	return text.String()
}

func answer(action, name, env string, words []string) string {
	// The empty name is refused, and the Keys that come with the refusal have no prefix.
	chosen, _ := keys.ForEnv(decode(env))
	method := reflect.ValueOf(chosen).MethodByName(name)
	var arguments []reflect.Value
	for i, word := range words {
		if strings.HasPrefix(word, "@") {
			// The day is that of the time's own zone, though it is the next one in UTC.
			date, err := time.Parse("2006-01-02 15 -07", word[1:]+" 23 -08")
			if err != nil {
				return "refused"
			}
			arguments = append(arguments, reflect.ValueOf(date))
		} else if !strings.HasPrefix(word, "#") {
			arguments = append(arguments, reflect.ValueOf(decode(word)).Convert(method.Type().In(i)))
		} else if number, err := strconv.ParseInt(word[1:], 10, 64); err == nil {
			arguments = append(arguments, reflect.ValueOf(number))
		} else {
			return "refused"
		}
	}
	results := method.Call(arguments)
	switch {
	case action == "ttl":
		return fmt.Sprint(time.Duration(results[0].Int()).Milliseconds())
	case action == "parse" && results[1].Bool():
		var values []string
		for i := 0; i < results[0].NumField(); i++ {
			value := results[0].Field(i).Interface()
			if date, ok := value.(time.Time); ok {
				value = date.Format("2006-01-02")
			}
			values = append(values, fmt.Sprintf("%x", fmt.Sprint(value)))
		}
		return strings.Join(values, " ")
	case action == "parse" || len(results) == 2 && !results[1].IsNil():
		return "refused"
	case action == "names":
		return strings.Trim(fmt.Sprintf("%x", results[0].Interface()), "[]")
	}
	return fmt.Sprintf("%x", results[0].String())
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Split(lines.Text(), "\t")
		fmt.Println(answer(words[0], words[1], words[2], words[3:]))
	}
}
