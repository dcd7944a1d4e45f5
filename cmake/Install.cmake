# `cmake --install` writes only under the prefix. The Debian package, made by `cpack`, adds /etc/eventpiped.
include(GNUInstallDirs)

install(TARGETS eventpiped)
install(FILES systemd/eventpiped.service DESTINATION lib/systemd/system)
install(FILES packaging/eventpiped.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completions/eventpiped.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME eventpiped)
install(FILES packaging/completions/_eventpiped DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
install(FILES packaging/completions/eventpiped.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES docs/openapi.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)
install(FILES packaging/etc/eventpiped/default.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/eventpiped)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.md PATTERN *.png)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.yaml PATTERN shop EXCLUDE)
install(DIRECTORY packaging/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/eventpiped)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALLED_DIRECTORIES ${PROJECT_SOURCE_DIR}/packaging/etc etc)
set(CPACK_PACKAGE_CONTACT "The eventpiped maintainers <maintainers@users.noreply.eventpiped.example>")
set(CPACK_PACKAGE_DESCRIPTION "Opens EventPipe sessions in running .NET processes, as YAML policies say,
and streams the events to files and network sinks.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# libcurl is loaded on first use, so dpkg-shlibdeps does not see it.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, libcurl4 (>= 7.88)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
include(CPack)
