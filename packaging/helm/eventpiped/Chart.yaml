apiVersion: v2
name: eventpiped
description: Always-on tracing and diagnosis for all the .NET processes of each node
version: 0.1.0
appVersion: 0.1.0
