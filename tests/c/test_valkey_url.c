#include "store/valkey/routes.h"
#include "support/testing.h"

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static void urls_give_their_parts(void **state) {
    (void)state;
    static const struct {
        const char *text, *label, *host;
        int port;
        const char *user, *password;
    } cases[] = {
        {"valkey://db", "valkey://db", "db", 6379, "", ""},
        {"REDIS://db:1/", "redis://db:1", "db", 1, "", ""},
        {"rediss://u:p@[::1]:7000/3", "rediss://[::1]:7000/3", "::1", 7000, "u", "p"},
        {"redis://:a%40b%zz%4@db", "redis://db", "db", 6379, "", "a@b%zz%4"},
        {"redis://u:a@b/c?d#e:f@db/2?timeout=1s", "redis://db/2", "db", 6379, "u", "a@b/c?d#e:f"},
        {"redis://secret@db", "redis://db", "db", 6379, "", "secret"},
        {"redis://db?password=a@b&username=u&db=4", "redis://db/4", "db", 6379, "u", "a@b"},
        {"valkey://a:1,b:2", "valkey://a:1,b:2", "a", 1, "", ""},
    };
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++) {
        HXS_AUTO(hxs_url_free) hxs_url url;
        assert_ok(hxs_url_parse(&url, cases[i].text, "URL_TEST", &test_error));
        assert_string_equal(url.label, cases[i].label);
        assert_string_equal(url.seeds[0].host, cases[i].host);
        assert_int_equal(url.seeds[0].port, cases[i].port);
        assert_string_equal(or_empty(url.user), cases[i].user);
        assert_string_equal(or_empty(url.password), cases[i].password);
    }
}

static void the_environment_fills_in_what_the_url_lacks(void **state) {
    (void)state;
    setenv("FILLED_USER", "other", 1);
    setenv("FILLED_PASSWORD", "p%41", 1);
    HXS_AUTO(hxs_url_free) hxs_url url;
    assert_ok(hxs_url_parse(&url, "valkey://app@db", "FILLED", &test_error));
    assert_string_equal(url.user, "app");
    assert_string_equal(url.password, "p%41");
}

static void bad_urls_are_refused_without_being_repeated(void **state) {
    (void)state;
    static const char *const cases[] = {
        "redis://",         "redis://u:secret",      "redis://:secret@",     "redis://db:0",
        "redis://db:65536", "redis://db/secret",     "redis://db?secret=1",  "redis://[::1",
        "redis://::1",      "redis://db?cacert=a",   "redis://db?timeout=0", "redis://a,,b",
        "redis://a secret", "http://u:secret@host/",
    };
    for (size_t i = 0; i < HXS_COUNT_OF(cases); i++) {
        HXS_AUTO(hxs_url_free) hxs_url url;
        assert_fails(hxs_url_parse(&url, cases[i], "URL_TEST", &test_error), HXS_ERR_INPUT, "URL");
        assert_null(strstr(test_error.message, "secret"));
    }
}

static void hash_slots_match_the_cluster_specification(void **state) {
    (void)state;
    assert_int_equal(hxs_hash_slot((hxs_span){"123456789", 9}), 0x31c3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urls_give_their_parts),
        cmocka_unit_test(the_environment_fills_in_what_the_url_lacks),
        cmocka_unit_test(bad_urls_are_refused_without_being_repeated),
        cmocka_unit_test(hash_slots_match_the_cluster_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
