#include "source/json_record.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define XXH_INLINE_ALL
#include <simdjson.h>
#include <xxhash.h>

using simdjson::ondemand::json_type;
using std::string_view;
namespace ondemand = simdjson::ondemand;

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING);

namespace {

/* A selected path, or a part of one that ends at a dot. Keys may contain dots themselves, so a
 * node has a step to each of its descendants, not only to its children. */
struct path_node {
    std::vector<std::pair<std::string, const path_node *>> steps;
    std::vector<size_t> outputs;

    const path_node *follow(string_view key) const {
        for (const auto &[name, node] : steps)
            if (name.size() == key.size() && name.back() == key.back() && name == key)
                return node;
        return nullptr;
    }
};

/* Calls visit(key, value) on each member of an object or item of an array, while it is true.
 * Values go by copy and all but the recursion is inlined, which keeps them in registers. */
template <typename Visitor>
__attribute__((flatten)) bool each_member(ondemand::value object, bool has_escapes, Visitor visit) {
    ondemand::object members;
    if (object.get(members))
        return false;
    for (auto member : members) {
        if (member.error())
            return false;
        ondemand::field &field = member.value_unsafe();
        string_view key = field.escaped_key();
        if (has_escapes && field.unescaped_key(true).get(key))
            return false;
        if (!visit(key, field.value()))
            return false;
    }
    return true;
}

template <typename Visitor> bool each_item(ondemand::value array, Visitor visit) {
    ondemand::array items;
    if (array.get(items))
        return false;
    size_t number = 0;
    for (auto item : items)
        if (item.error() || !visit(number++, item.value_unsafe()))
            return false;
    return true;
}

/* Python writes NaN and Infinity bare. They are of no JSON type, and pass as text. */
__attribute__((always_inline)) inline json_type type_of(ondemand::value value) {
    json_type type = json_type::number;
    return value.type().get(type) ? json_type::number : type;
}

struct path_lister {
    json_path_visitor visit;
    void *context;
    hxs_error *err;
    hxs_status status = HXS_OK;
    std::string path;

    __attribute__((noinline)) bool below(string_view key, ondemand::value value, int depth) {
        size_t parent = path.size();
        path.append(depth ? "." : "").append(key);
        bool ok = walk(value, depth + 1);
        path.resize(parent);
        return ok;
    }

    bool walk(ondemand::value value, int depth) {
        if (depth > JSON_PATH_DEPTH)
            return true;
        json_type type = type_of(value);
        if (type == json_type::object)
            return each_member(value, true, [&](string_view key, ondemand::value member) {
                return below(key, member, depth);
            });
        if (type == json_type::array)
            return each_item(value, [&](size_t number, ondemand::value item) {
                return number >= JSON_LISTED_ITEMS || below(std::to_string(number), item, depth);
            });
        return (status = visit(context, {path.data(), path.size()}, err)) == HXS_OK;
    }
};

struct value_finder {
    hxs_span *values;
    bool has_escapes; /* one search of the record spares one in each key and string */
    uint64_t shape = 0;

    __attribute__((always_inline)) bool take(ondemand::value value, json_type type,
                                             const path_node &node) {
        string_view text = value.raw_json_token();
        if ((type == json_type::object || type == json_type::array) && value.raw_json().get(text))
            return false;
        while (!text.empty() && (unsigned char)text.back() <= ' ')
            text.remove_suffix(1);
        if (type == json_type::string && !has_escapes)
            text = text.substr(1, text.size() - 2);
        else if (type == json_type::string && value.get_string(true).get(text))
            return false;
        else if (type == json_type::null)
            text = "";
        for (size_t output : node.outputs)
            values[output] = {text.data(), text.size()};
        return true;
    }

    __attribute__((noinline)) bool members(ondemand::value object, const path_node *node, int depth,
                                           bool hashed) {
        return each_member(object, has_escapes, [&](string_view key, ondemand::value member) {
            if (hashed)
                shape = (shape + depth) * 31 + XXH3_64bits(key.data(), key.size());
            return visit(member, node ? node->follow(key) : nullptr, depth + 1, hashed);
        });
    }

    __attribute__((noinline)) bool items(ondemand::value array, const path_node &node, int depth) {
        return each_item(array, [&](size_t number, ondemand::value item) {
            return visit(item, node.follow(std::to_string(number)), depth + 1, false);
        });
    }

    /* Arrays stay out of the shape, since their lengths vary from record to record. */
    __attribute__((always_inline)) bool visit(ondemand::value value, const path_node *node,
                                              int depth, bool hashed) {
        if ((!node && !hashed) || depth > JSON_PATH_DEPTH)
            return true;
        json_type type = type_of(value);
        bool is_leaf = node && node->steps.empty();
        if (type == json_type::object && !is_leaf)
            return members(value, node, depth, hashed);
        if (type == json_type::array && node && !is_leaf)
            return items(value, *node, depth);
        return !node || take(value, type, *node);
    }
};

} // namespace

struct json_reader {
    ondemand::parser parser;
    bool lacked_memory = false;

    template <typename Walker> bool parse(hxs_span record, Walker walk) {
        ondemand::document document;
        ondemand::value root;
        auto error =
            parser.iterate(record.data, record.size, record.size + JSON_PADDING).get(document);
        lacked_memory |= error == simdjson::MEMALLOC;
        return !error && !document.get_value().get(root) && walk(root) && document.at_end();
    }
};

struct json_selection {
    std::map<std::string, path_node> nodes;
    path_node root;
    size_t count = 0;

    void add(const std::string &path) {
        for (size_t dot = path.find('.'); dot != std::string::npos; dot = path.find('.', dot + 1))
            nodes[path.substr(0, dot)];
        nodes[path].outputs.push_back(count);
    }

    void link() {
        for (const auto &[path, node] : nodes) {
            if (!path.empty())
                root.steps.emplace_back(path, &node);
            for (size_t dot = 0; dot + 1 < path.size(); dot++)
                if (path[dot] == '.')
                    nodes[path.substr(0, dot)].steps.emplace_back(path.substr(dot + 1), &node);
        }
    }
};

hxs_status json_reader_new(json_reader **out, hxs_error *err) {
    *out = new (std::nothrow) json_reader;
    return *out ? HXS_OK : HXS_FAIL_MEMORY(err);
}

void json_reader_free(json_reader **reader) {
    delete *reader;
    *reader = nullptr;
}

hxs_status json_reader_status(const json_reader *reader, hxs_error *err) {
    return reader->lacked_memory ? HXS_FAIL_MEMORY(err) : HXS_OK;
}

hxs_status json_selection_new(json_selection **out, const char *const *paths, size_t count,
                              hxs_error *err) try {
    auto selection = std::make_unique<json_selection>();
    for (; selection->count < count; selection->count++)
        if (paths[selection->count])
            selection->add(paths[selection->count]);
    selection->link();
    *out = selection.release();
    return HXS_OK;
} catch (const std::bad_alloc &) {
    return HXS_FAIL_MEMORY(err);
}

void json_selection_free(json_selection **selection) {
    delete *selection;
    *selection = nullptr;
}

hxs_status json_record_paths(json_reader *reader, hxs_span record, json_path_visitor visit,
                             void *context, hxs_error *err) try {
    path_lister lister{visit, context, err};
    if (reader->parse(record, [&](ondemand::value &root) { return lister.walk(root, 0); }))
        return HXS_OK;
    HXS_TRY(lister.status);
    HXS_TRY(json_reader_status(reader, err));
    return HXS_FAIL(err, HXS_ERR_INPUT, "not valid JSON");
} catch (const std::bad_alloc &) {
    return HXS_FAIL_MEMORY(err);
}

bool json_record_values(hxs_span *values, uint64_t *shape, json_reader *reader,
                        const json_selection *selection, hxs_span record) {
    std::fill_n(values, selection->count, hxs_span{"", 0});
    value_finder finder{values, memchr(record.data, '\\', record.size) != nullptr};
    bool ok = reader->parse(record, [&](ondemand::value &root) {
        return type_of(root) == json_type::object
                   ? finder.members(root, &selection->root, 0, shape != nullptr)
                   : finder.items(root, selection->root, 0);
    });
    if (shape)
        *shape = finder.shape;
    return ok;
}

char *json_put_number(char *at, double number) {
    return std::to_chars(at, at + JSON_NUMBER_SIZE, number).ptr;
}

char *json_put_integer(char *at, int64_t number) {
    return std::to_chars(at, at + JSON_NUMBER_SIZE, number).ptr;
}

char *json_put_string(char *at, hxs_span text) {
    unsigned char bits = 0;
    *at++ = '"';
    for (char letter : string_view(text.data, text.size)) {
        bits |= letter;
        if ((unsigned char)letter < ' ' || letter == '"' || letter == '\\')
            at += snprintf(at, sizeof "\\u0000", "\\u%04x", letter);
        else
            *at++ = letter;
    }
    *at++ = '"';
    return bits < 0x80 || simdjson::validate_utf8(text.data, text.size) ? at : nullptr;
}
