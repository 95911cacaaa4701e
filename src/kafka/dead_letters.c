#include "kafka/dead_letters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "kafka/reader.h"

static hxs_status file_failure(const char *path, int cause, hxs_error *err) {
    return HXS_FAIL(err, HXS_ERR_IO,
                    "cannot write dead letters to %s: %s. Fix that and run this again", path,
                    strerror(cause));
}

static hxs_status open_file(dead_letters *letters, const char *path, hxs_error *err) {
    if ((letters->file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
        return file_failure(path, errno, err);
    letters->path = path;
    signal(SIGPIPE, SIG_IGN); /* it may be a pipe, whose reader's death deserves a message */
    return HXS_OK;
}

hxs_status dead_letters_open(dead_letters *letters, const dead_letter_options *options,
                             const kafka_options *kafka, hxs_error *err) {
    *letters = (dead_letters){.options = *kafka};
    if (options->file)
        HXS_TRY(open_file(letters, options->file, err));
    if (!options->topic)
        return HXS_OK;
    if (strcmp(options->topic, kafka->topic) == 0)
        return HXS_FAIL(err, HXS_ERR_INPUT,
                        "--dead-letter-topic must not be the topic that is read");
    letters->options.topic = options->topic;
    HXS_TRY(kafka_topic_open(&letters->topic, &letters->options, err));
    return kafka_writer_open(&letters->writer, letters->topic, &letters->options,
                             HXS_PARTITIONER_MURMUR2, err);
}

void dead_letters_close(dead_letters *letters) {
    kafka_writer_close(&letters->writer);
    kafka_topic_close(&letters->topic);
    if (letters->path)
        close(letters->file);
    *letters = (dead_letters){0};
}

/* UTF-8 as a string, anything else as {"hex": ...}. */
static json_t *bytes_as_json(const char *data, size_t size) {
    if (!data)
        return json_null();
    json_t *text = json_stringn(data, size);
    if (text)
        return text;
    HXS_AUTO_FREE char *hex = malloc(2 * size);
    for (size_t i = 0; hex && i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[(unsigned char)data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return json_pack("{s:s%}", "hex", hex, 2 * size);
}

static json_t *headers_as_json(const rd_kafka_message_t *record) {
    json_auto_t *list = json_array();
    rd_kafka_headers_t *headers;
    if (rd_kafka_message_headers(record, &headers))
        return json_incref(list);
    const char *name;
    const void *value;
    size_t size;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++)
        if (json_array_append_new(list, json_pack("[oo]", bytes_as_json(name, strlen(name)),
                                                  bytes_as_json(value, size))))
            return NULL;
    return json_incref(list);
}

/* One write a line, so that consumers who share the file do not tear each other's. Half a line is
 * taken back, or the next run's first letter would be joined to it. */
static hxs_status append(const dead_letters *letters, hxs_span line, hxs_error *err) {
    for (size_t done = 0; done < line.size;) {
        ssize_t written = write(letters->file, line.data + done, line.size - done);
        if (written < 0) {
            int cause = errno;
            struct stat about;
            if (fstat(letters->file, &about) == 0 &&
                about.st_size == lseek(letters->file, 0, SEEK_CUR))
                (void)!ftruncate(letters->file, about.st_size - (off_t)done);
            return file_failure(letters->path, cause, err);
        }
        done += (size_t)written;
    }
    return HXS_OK;
}

static hxs_status add_line(dead_letters *letters, const rd_kafka_message_t *record,
                           const char *reason, hxs_error *err) {
    json_auto_t *letter =
        json_pack("{s:s, s:s, s:i, s:I, s:I, s:o, s:o, s:o}", "reason", reason, "topic",
                  rd_kafka_topic_name(record->rkt), "partition", record->partition, "offset",
                  (json_int_t)record->offset, "timestamp_ms",
                  (json_int_t)rd_kafka_message_timestamp(record, NULL), "key",
                  bytes_as_json(record->key, record->key_len), "value",
                  bytes_as_json(record->payload, record->len), "headers", headers_as_json(record));
    HXS_AUTO_FREE char *line = NULL;
    HXS_TRY(hxs_json_dump(&line, letter, 0, err));
    size_t size = strlen(line);
    line[size++] = '\n';
    return append(letters, (hxs_span){line, size}, err);
}

hxs_status dead_letters_add(dead_letters *letters, const rd_kafka_message_t *record,
                            const char *reason, hxs_error *err) {
    letters->unsaved = true;
    if (letters->path)
        HXS_TRY(add_line(letters, record, reason, err));
    if (!letters->writer)
        return HXS_OK;
    char origin[400];
    int size = snprintf(origin, sizeof origin, "%s/%d/%" PRId64 "@%" PRId64,
                        rd_kafka_topic_name(record->rkt), record->partition, record->offset,
                        rd_kafka_message_timestamp(record, NULL));
    kafka_record letter = kafka_record_copy(record);
    /* With its old timestamp, retention might delete it at once. */
    letter.time_us = HXS_NO_TIME;
    kafka_record_set_header(&letter, "hexshift_reason", (hxs_span){reason, strlen(reason)});
    kafka_record_set_header(&letter, "hexshift_origin", (hxs_span){origin, (size_t)size});
    return kafka_write(letters->writer, letter, err);
}

hxs_status dead_letters_save(dead_letters *letters, hxs_error *err) {
    if (!letters->unsaved)
        return HXS_OK;
    letters->unsaved = false;
    /* A pipe or a terminal cannot be synced. */
    if (letters->path && fsync(letters->file) != 0 && errno != EINVAL)
        return file_failure(letters->path, errno, err);
    return letters->writer ? kafka_writer_flush(letters->writer, err) : HXS_OK;
}
