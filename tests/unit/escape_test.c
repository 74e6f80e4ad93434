#include "base/escape.h"
#include "base/memory.h"
#include "unit.h"

static void expect(const char *text, enum escape_style style, const char *wanted)
{
    char *escaped = escape_text(text, style);

    assert_string_equal(escaped, wanted);
    free(escaped);
}

TEST(terminals_get_no_controls)
{
    expect("größe", ESCAPE_PLAIN, "größe");
    expect("a\033[2Jb\n", ESCAPE_PLAIN, "a\\x1b[2Jb\\x0a");
    expect("\xc2\x9b", ESCAPE_PLAIN, "\\xc2\\x9b");
}

TEST(invalid_utf8_is_spelt_out)
{
    expect("\xff", ESCAPE_PLAIN, "\\xff");
    expect("\xc0\xaf", ESCAPE_PLAIN, "\\xc0\\xaf");
    expect("\xed\xa0\x80", ESCAPE_PLAIN, "\\xed\\xa0\\x80");
    expect("\xe2\x82", ESCAPE_JSON, "\"\\\\xe2\\\\x82\"");
}

TEST(json_is_safe_in_a_script)
{
    expect("operator\"\"\\", ESCAPE_JSON, "\"operator\\\"\\\"\\\\\"");
    expect("</script>v<int>", ESCAPE_JSON, "\"\\u003c/script>v<int>\"");
}

TEST(csv_holds_no_formula)
{
    expect("=1+1", ESCAPE_CSV, "'=1+1");
    expect("f(int, \"x\")", ESCAPE_CSV, "\"f(int, \"\"x\"\")\"");
}

TEST(folded_names_hold_no_separator)
{
    expect("[u8; 4]", ESCAPE_FOLDED, "[u8\\x3b 4]");
}

TEST(commands_are_quoted_for_a_shell)
{
    char *line = escape_command((char *[]){"sh", "-c", "echo 'a b'", "", NULL});

    assert_string_equal(line, "sh -c 'echo '\\''a b'\\''' ''");
    free(line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminals_get_no_controls),
        cmocka_unit_test(invalid_utf8_is_spelt_out),
        cmocka_unit_test(json_is_safe_in_a_script),
        cmocka_unit_test(csv_holds_no_formula),
        cmocka_unit_test(folded_names_hold_no_separator),
        cmocka_unit_test(commands_are_quoted_for_a_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
