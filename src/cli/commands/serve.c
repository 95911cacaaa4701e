#include <hexshift/state.h>

#include "base/json.h"
#include "cli/cli.h"
#include "metrics/http.h"

#define CELLS_PATH "/cells/"

typedef struct {
    cli_store store;
    const char *listen;
} arguments;

typedef struct {
    hxs_store *store;
    hxs_layout layout;
} service;

static void service_close(service *self) {
    hxs_layout_free(&self->layout);
    hxs_store_close(self->store);
}

static hxs_status write_layout(hxs_buffer *body, service *self, hxs_error *err) {
    HXS_AUTO_FREE char *json = NULL;
    HXS_TRY(hxs_store_refresh_layout(&self->layout, self->store, err));
    HXS_TRY(hxs_layout_to_json(&json, &self->layout, err));
    hxs_buffer_printf(body, "%s\n", json);
    return HXS_OK;
}

static hxs_status write_state(const hxs_state *state, void *body, hxs_error *err) {
    HXS_AUTO_FREE char *json = NULL;
    HXS_TRY(hxs_state_to_json(&json, state, err));
    hxs_buffer_printf(body, "%s\n", json);
    return HXS_OK;
}

/* What follows the key is nothing, or "/counts" for the cheap read. */
static hxs_status write_cell(hxs_buffer *body, service *self, const char *path, hxs_error *err) {
    size_t length = strcspn(path, "/");
    if (path[length] && strcmp(path + length, "/counts") != 0)
        return HXS_FAIL(err, HXS_ERR_INPUT, "ask for /cells/KEY or /cells/KEY/counts");
    hxs_key key;
    HXS_TRY(hxs_key_parse(&key, path, length, err));
    return hxs_state_get(self->store, key.cell, path[length] ? HXS_READ_COUNTS : HXS_READ_STATE,
                         write_state, body, err);
}

static http_reply refuse(hxs_buffer *body, unsigned status, const char *message) {
    json_auto_t *reply = json_pack("{s:s}", "error", message);
    HXS_AUTO_FREE char *json = NULL;
    hxs_json_dump(&json, reply, 0, NULL);
    hxs_buffer_printf(body, "%s\n", json ? json : "{\"error\": \"the path is not UTF-8\"}");
    return (http_reply){status, "application/json"};
}

static http_reply answer(hxs_buffer *body, const char *path, void *self) {
    hxs_error err;
    hxs_status status;
    if (strcmp(path, "/layout") == 0)
        status = write_layout(body, self, &err);
    else if (strncmp(path, CELLS_PATH, strlen(CELLS_PATH)) == 0)
        status = write_cell(body, self, path + strlen(CELLS_PATH), &err);
    else
        return refuse(body, 404, "ask for /layout, /cells/KEY or /cells/KEY/counts");
    if (status == HXS_OK)
        return (http_reply){200, "application/json"};
    return refuse(body, status == HXS_ERR_INPUT || status == HXS_ERR_STATE ? 400 : 503,
                  err.message);
}

static hxs_status serve(const arguments *given, hxs_error *err) {
    HXS_AUTO(service_close) service self = {0};
    HXS_AUTO(http_close) http_server *server = NULL;
    HXS_TRY(cli_store_open(&self.store, &given->store, false, err));
    HXS_TRY(hxs_store_layout(&self.layout, self.store, err));
    cli_catch_interrupts();
    HXS_TRY(http_listen(&server, given->listen, "/layout", answer, &self, err));
    while (!cli_interrupted())
        hxs_sleep_us(HXS_US_PER_S / 10);
    return HXS_OK;
}

static int run(void *parsed, text_list operands) {
    (void)operands;
    hxs_error err;
    return cli_exit_code(serve(parsed, &err), &err);
}

static const cli_option options[] = {
    {"listen", "ADDR", OPTION_TEXT, offsetof(arguments, listen),
     "a port or HOST:PORT (default: 127.0.0.1:9465)"},
    {0},
};

const cli_command serve_command = {
    .name = "serve",
    .summary = "Serve the layout and each cell's state over HTTP, for any language",
    .about =
        "GET /layout is what producers poll. GET /cells/KEY is a cell as `state get` prints it,\n"
        "and /cells/KEY/counts is its counts alone. It is read-only, and has no passwords.",
    .example = "hexshift serve --store valkey://localhost &\n"
               "curl localhost:9465/cells/8:881f1d4d61fffff/counts",
    .groups =
        (const cli_group[]){{cli_store_options, offsetof(arguments, store)}, {options, 0}, {0}},
    .defaults = &(const arguments){.listen = "127.0.0.1:9465"},
    .size = sizeof(arguments),
    .run = run,
};
