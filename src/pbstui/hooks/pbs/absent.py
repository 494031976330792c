"""Names that PBS has and this engine lacks. Hooks read them as None, and cannot set them."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LIMITS = """
    acl_group_enable acl_groups acl_host_enable acl_hosts acl_user_enable acl_users backfill_depth
    max_array_size max_group_res max_group_res_soft max_group_run max_group_run_soft max_queued
    max_queued_res max_run max_run_res max_run_res_soft max_run_soft max_running max_user_res
    max_user_res_soft max_user_run max_user_run_soft node_group_key queued_jobs_threshold
    queued_jobs_threshold_res resources_available resources_max resources_min
"""

ATTRIBUTES = {
    "job": _names("""
        User_List accounting_id accrue_type alt_id create_resv_from_job
        eligible_time estimated exec_host2 forward_x11_cookie forward_x11_port hashname
        no_stdio_sockets pset resource_release_list resources_released resv run_version
        sched_hint security_context tolerate_node_failures
        topjob_ineligible
    """),
    "vnode": _names("""
        Port Priority current_aoe current_eoe in_multivnode_host license license_info
        maintenance_jobs no_multinode_jobs partition pnames power_provisioning poweroff_eligible
        provision_enable queue resv resv_enable topology_info vnode_pool
    """),
    "queue": _names(f"""{_LIMITS}
        checkpoint_min from_route_only hasnodes max_queuable partition route_destinations
        route_held_jobs route_lifetime route_retry_time route_waiting_jobs
    """),
    "server": _names(f"""{_LIMITS}
        acl_roots default_qdel_arguments default_qsub_arguments eligible_time_enable flatuid
        job_requeue_timeout job_sort_formula jobscript_max_size license_count log_events
        max_job_sequence_id node_group_enable power_provisioning resv_enable scheduler_iteration
    """),
}

# Hooks index these without asking whether they are set, so they read as empty lists instead.
RESOURCE_LISTS = _names("estimated resources_available resources_max resources_min")

RESOURCES = _names("""
    accelerator accelerator_memory accelerator_model aoe energy eoe exec_vnode file hbmem
    naccelerators nchunk nice pcput pmem preempt_targets pvmem soft_walltime start_time
""")
