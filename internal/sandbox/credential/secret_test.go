package credential

import "testing"

func TestASecretIsReadAsEditorsAndCommandsWriteIt(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"abc\n": "abc", "abc\r\n": "abc", "\ufeffabc\r\n": "abc", " abc \n\n": "abc", "abc\nuser: me\n": "", "\ufeff\n": "",
	} {
		if got, err := Clean(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}
