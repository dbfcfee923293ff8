/**
 * The functions of pg_catalog that a read may call. None of them writes, locks, sleeps, signals, reads a file, changes
 * a setting, or runs SQL that it is given as text. Beside these, a read may call what its server marks immutable or
 * stable. This list saves asking, and has the volatile ones that only look.
 */
const GROUPS = {
  aggregates: `any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every
    max min mode percentile_cont percentile_disc range_agg range_intersect_agg regr_avgx regr_avgy regr_count
    regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop
    var_samp variance xmlagg`,
  windows: `cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number`,
  numbers: `abs acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cbrt ceil ceiling cos cosd cosh cot cotd
    degrees div erf erfc exp factorial floor gcd lcm ln log log10 min_scale mod pi pow power radians random
    random_normal round scale sign sin sind sinh sqrt tan tand tanh trim_scale trunc width_bucket`,
  text: `ascii bit_count bit_length btrim casefold char_length character_length chr concat concat_ws convert
    convert_from convert_to crc32 crc32c decode encode format get_bit get_byte hashtext hashtextextended initcap
    is_normalized left length like_escape lower lpad ltrim md5 normalize octet_length overlay parse_ident position
    quote_ident quote_literal quote_nullable regexp_count regexp_instr regexp_like regexp_match regexp_matches
    regexp_replace regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right rpad rtrim
    set_bit set_byte sha224 sha256 sha384 sha512 similar_to_escape split_part starts_with string_to_array
    string_to_table strpos substr substring to_ascii to_bin to_char to_hex to_number to_oct translate unistr upper`,
  time: `age clock_timestamp date_add date_bin date_part date_subtract date_trunc extract isfinite justify_days
    justify_hours justify_interval make_date make_interval make_time make_timestamp make_timestamptz now overlaps
    statement_timestamp timeofday timezone to_date to_timestamp transaction_timestamp`,
  casts: `bit bool bpchar char cidr date float4 float8 int2 int4 int8 interval macaddr money name numeric oid regclass
    text time timestamp timestamptz timetz varbit varchar xid xml`,
  arrays: `array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
    array_positions array_prepend array_remove array_replace array_reverse array_sample array_shuffle array_sort
    array_to_string array_upper cardinality generate_series generate_subscripts trim_array unnest`,
  ranges: `datemultirange daterange int4multirange int4range int8multirange int8range isempty lower_inc lower_inf
    multirange nummultirange numrange range_merge tsmultirange tsrange tstzmultirange tstzrange upper_inc upper_inf`,
  json: `array_to_json row_to_json to_json to_jsonb json_agg json_agg_strict json_array_elements
    json_array_elements_text json_array_length json_build_array json_build_object json_each json_each_text
    json_extract_path json_extract_path_text json_object json_object_agg json_object_keys json_populate_record
    json_populate_recordset json_strip_nulls json_to_record json_to_recordset json_typeof jsonb_agg jsonb_agg_strict
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object
    jsonb_contains jsonb_each jsonb_each_text jsonb_exists jsonb_exists_all jsonb_exists_any jsonb_extract_path
    jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg jsonb_object_keys jsonb_path_exists
    jsonb_path_exists_tz jsonb_path_match jsonb_path_match_tz jsonb_path_query jsonb_path_query_array
    jsonb_path_query_array_tz jsonb_path_query_first jsonb_path_query_first_tz jsonb_path_query_tz
    jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_set_lax jsonb_strip_nulls
    jsonb_to_record jsonb_to_recordset jsonb_typeof`,
  search: `array_to_tsvector get_current_ts_config json_to_tsvector jsonb_to_tsvector numnode phraseto_tsquery
    plainto_tsquery querytree setweight strip to_tsquery to_tsvector ts_debug ts_delete ts_filter ts_headline ts_lexize
    ts_parse ts_rank ts_rank_cd ts_token_type tsquery_phrase tsvector_to_array websearch_to_tsquery`,
  otherTypes: `abbrev area bound_box box broadcast center circle diagonal diameter enum_first enum_last enum_range family
    gen_random_uuid height host hostmask inet_merge inet_same_family isclosed isopen line lseg masklen netmask network
    npoints num_nonnulls num_nulls path pclose point polygon popen radius set_masklen slope uuid_extract_timestamp
    uuid_extract_version uuidv4 uuidv7 width xml_is_well_formed xml_is_well_formed_content
    xml_is_well_formed_document xmlcomment xmlexists xmltext xpath xpath_exists`,
  session: `current_database current_query current_schema current_schemas current_setting current_user getdatabaseencoding
    inet_client_addr inet_client_port inet_server_addr inet_server_port pg_backend_pid pg_client_encoding
    pg_conf_load_time pg_jit_available pg_my_temp_schema pg_postmaster_start_time session_user system_user version`,
  catalogue: `acldefault aclexplode col_description format_type has_any_column_privilege has_column_privilege
    has_database_privilege has_foreign_data_wrapper_privilege has_function_privilege has_language_privilege
    has_parameter_privilege has_schema_privilege has_sequence_privilege has_server_privilege has_table_privilege
    has_tablespace_privilege has_type_privilege obj_description oidvectortypes pg_char_to_encoding pg_collation_for
    pg_collation_is_visible pg_describe_object pg_encoding_to_char pg_function_is_visible pg_get_constraintdef
    pg_get_expr pg_get_function_arguments pg_get_function_identity_arguments pg_get_function_result
    pg_get_functiondef pg_get_indexdef pg_get_keywords pg_get_partition_constraintdef pg_get_partkeydef pg_get_ruledef
    pg_get_serial_sequence pg_get_statisticsobjdef pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_has_role
    pg_identify_object pg_index_column_has_property pg_index_has_property pg_indexam_has_property pg_input_error_info
    pg_input_is_valid pg_is_other_temp_schema pg_operator_is_visible pg_options_to_table pg_partition_ancestors
    pg_partition_root pg_partition_tree pg_relation_is_publishable pg_sequence_last_value pg_table_is_visible
    pg_tablespace_location pg_type_is_visible pg_typeof row_security_active shobj_description to_regclass
    to_regcollation to_regnamespace to_regoper to_regoperator to_regproc to_regprocedure to_regrole to_regtype`,
  sizes: `pg_column_compression pg_column_size pg_database_size pg_indexes_size pg_relation_filenode pg_relation_filepath
    pg_relation_size pg_size_bytes pg_size_pretty pg_table_size pg_tablespace_size pg_total_relation_size`,
  state: `mxid_age pg_blocking_pids pg_current_snapshot pg_current_wal_flush_lsn pg_current_wal_insert_lsn
    pg_current_wal_lsn pg_current_xact_id_if_assigned pg_get_wal_replay_pause_state pg_is_in_recovery
    pg_is_wal_replay_paused pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp
    pg_notification_queue_usage pg_safe_snapshot_blocking_pids pg_snapshot_xmax pg_snapshot_xmin pg_stat_get_activity
    pg_stat_get_dead_tuples pg_stat_get_live_tuples pg_stat_get_numscans pg_wal_lsn_diff pg_walfile_name
    pg_xact_commit_timestamp pg_xact_status txid_current_snapshot txid_snapshot_xmax txid_snapshot_xmin`,
  internals: `pg_collation_actual_version pg_control_checkpoint pg_control_init pg_control_recovery pg_control_system
    pg_current_logfile pg_database_collation_actual_version pg_get_backend_memory_contexts pg_get_multixact_members
    pg_get_shmem_allocations pg_get_wait_events pg_get_wal_resource_managers pg_last_committed_xact pg_lock_status
    pg_ls_archive_statusdir pg_ls_logdir pg_ls_tmpdir pg_ls_waldir pg_prepared_xact pg_stat_get_io
    pg_stat_get_recovery_prefetch pg_stat_get_xact_blocks_fetched pg_stat_get_xact_blocks_hit
    pg_stat_get_xact_function_calls pg_stat_get_xact_function_self_time pg_stat_get_xact_function_total_time
    pg_stat_get_xact_numscans pg_stat_get_xact_tuples_deleted pg_stat_get_xact_tuples_fetched
    pg_stat_get_xact_tuples_hot_updated pg_stat_get_xact_tuples_inserted pg_stat_get_xact_tuples_returned
    pg_stat_get_xact_tuples_updated pg_stat_have_stats pg_xact_commit_timestamp_origin txid_status`,
};

export const READ_FUNCTIONS: ReadonlySet<string> = new Set(
  Object.values(GROUPS).flatMap((names) => names.split(/\s+/)),
);

/** Marked stable, and yet they take a transaction id, read tables that the statement does not name, or load code. */
export const NOT_PURE: RegExp = /^(txid_current|pg_current_xact_id)$|_to_xml|_validator$/;
