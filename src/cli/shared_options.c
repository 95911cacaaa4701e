#include "cli/cli.h"

const cli_option cli_json_options[] = {
    {"json", NULL, OPTION_FLAG, 0, "print the result as JSON"},
    {0},
};

#define AT(member) offsetof(source_options, member)
const cli_option cli_column_options[] = {
    {"lat", "C", OPTION_TEXT, AT(lat), "latitude: a column's name, number from 1 or dotted path"},
    {"lon", "C", OPTION_TEXT, AT(lon), "longitude"},
    {"time", "C", OPTION_TEXT, AT(time), "event time; DATE,TIME for two columns"},
    {"asset", "C", OPTION_TEXT, AT(asset), "the vehicle, ship or device"},
    {"id", "C", OPTION_TEXT, AT(id), "the event's own id (default: event_id)"},
    {"tile", "C", OPTION_TEXT, AT(tile), "the map tile (default: tile)"},
    {"tile-version", "C", OPTION_TEXT, AT(tile_version), "its version (default: tile_version)"},
    {"date-order", "dmy|mdy", OPTION_TEXT, AT(date_order), "how to read dates like 01/02/2026"},
    {"since", "T", OPTION_TIME, AT(since_us), "skip events before this time"},
    {"until", "T", OPTION_TIME, AT(until_us), "skip events at or after this time"},
    {0},
};
#undef AT

#define AT(member) offsetof(kafka_options, member)
const cli_option cli_kafka_options[] = {
    {"brokers", "HOSTS", OPTION_TEXT, AT(brokers), "Kafka bootstrap servers", 'b'},
    {"topic", "TOPIC", OPTION_TEXT, AT(topic), "the topic", 't'},
    {"group", "GROUP", OPTION_TEXT, AT(group), "the consumer group", 'G'},
    {"set", "KEY=VALUE", OPTION_LIST, AT(settings), "a librdkafka setting, as in kcat", 'X'},
    {"config", "FILE", OPTION_TEXT, AT(settings_file), "a file of such settings", 'F'},
    {"until-end", NULL, OPTION_FLAG, AT(until_end), "stop at the topic's present end", 'e'},
    {"max-rate", "N", OPTION_NUMBER, AT(max_rate), "read at most N records a second"},
    {0},
};
#undef AT
